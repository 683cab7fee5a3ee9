import type { ComponentChildren } from "preact";
import { useErrorBoundary, useMemo } from "preact/hooks";
import { useRoute } from "../api/hooks";
import type { ModelView } from "../api/types";
import { modelFacts, WithFacts } from "../export/facts";
import { place } from "../state/place";
import { currentPoint, offeredSteps, sliderStep } from "../state/steps";
import { Statuses } from "../ui/Loaded";
import { Empty, Notes } from "../ui/messages";
import { MissingModel, ModelPicker, useCarriedFeature, useChosenModel } from "./ChosenModel";
import { Questions, Views } from "./Navigation";
import { Problems } from "./Problems";
import { StepSlider } from "./StepSlider";
import { VIEWS } from "./views";

function Steps({ model }: { model: ModelView | null }) {
  const offered = offeredSteps.value;
  const steps = useMemo(() => {
    const saved = model?.numbered ? model.points.map((point) => point.step) : [];
    return [...new Set([...saved, ...offered])].sort((a, b) => a - b);
  }, [model, offered]);
  if (model && !model.numbered && steps.length < 2)
    return <p class="muted">One checkpoint, with no step recorded.</p>;
  return steps.length > 0 ? <StepSlider steps={steps} unit={model?.step_unit ?? "step"} /> : null;
}

/** Keeps a fault in one view from taking the navigation with it. */
function Guarded({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary(console.error);
  if (!error) return children;
  return (
    <Empty title="This view could not be drawn">
      The other views still work. Please report: {String(error)}
    </Empty>
  );
}

/** What every export of the page says. */
function PageFacts({ model, children }: { model: ModelView | null; children: ComponentChildren }) {
  const saved = model ? currentPoint(model)?.step : undefined;
  // Between checkpoints the cards differ in their steps, so no one step holds for all.
  const step = saved === sliderStep.value ? saved : undefined;
  const facts = { ...(model && modelFacts(model, step)), search: place.value.search || null };
  return <WithFacts facts={facts}>{children}</WithFacts>;
}

export function App() {
  const { view } = place.value;
  const logdir = useRoute("overview", {});
  const overview = logdir.data;
  const models = overview?.models ?? [];
  const { entry, notes } = useChosenModel(models);
  const described = useRoute("model", entry ? { model: entry.id } : null);
  const model = described.data;
  useCarriedFeature(model);
  const { Page } = VIEWS[view];
  const missing = !entry && place.value.model !== "";
  const settled = model || !(entry || logdir.pending);
  return (
    <>
      <header class="top">
        <div>
          <Questions view={view} />
          <ModelPicker models={models} chosen={entry} />
        </div>
        <div class="context">
          <Views view={view} />
          <Steps model={model} />
        </div>
      </header>
      <main data-view={view}>
        <h1 class="unseen">{VIEWS[view].name}</h1>
        <Statuses of={[logdir, described]} />
        {overview && (view === "overview" || !model) && (
          <Problems problems={overview.problems} open={!entry || described.error !== null} />
        )}
        <Notes notes={notes} />
        {overview && settled && missing && <MissingModel models={models} />}
        {overview && settled && !missing && (
          <Guarded key={`${view} ${entry?.id}`}>
            <PageFacts model={model}>
              <Page overview={overview} model={model} />
            </PageFacts>
          </Guarded>
        )}
      </main>
    </>
  );
}
