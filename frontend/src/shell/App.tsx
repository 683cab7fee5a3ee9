import type { ComponentChildren } from "preact";
import { useErrorBoundary, useMemo, useRef } from "preact/hooks";
import { useRoute } from "../api/hooks";
import type { ModelEntry, ModelView } from "../api/types";
import { modelFacts, WithFacts } from "../export/facts";
import { HOME, place } from "../state/place";
import { currentPoint, offeredSteps } from "../state/steps";
import { Select } from "../ui/controls";
import { Statuses } from "../ui/Loaded";
import { Empty } from "../ui/messages";
import { Questions, Views } from "./Navigation";
import { Problems } from "./Problems";
import { StepSlider } from "./StepSlider";
import { VIEWS } from "./views";

function ModelPicker({ models, chosen }: { models: ModelEntry[]; chosen: ModelEntry }) {
  if (models.length === 1) {
    return (
      <p class="control model-name">
        <span class="muted">Model</span> <b title={chosen.name}>{chosen.name}</b>
      </p>
    );
  }
  const choose = (model: string) => {
    const { view, method, mode, feature } = place.value;
    place.value = { ...HOME, view, method, mode, feature, model };
  };
  return (
    <Select
      label="Model"
      options={models.map(({ id, name }) => [id, name])}
      value={chosen.id}
      onChange={choose}
    />
  );
}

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

/** At first the model written last. It then stays, though another may be written later. */
function useChosenModel(models: ModelEntry[]): ModelEntry | undefined {
  const shown = useRef<string | undefined>(undefined);
  const find = (wanted: string | undefined) => models.find(({ id }) => id === wanted);
  const entry = find(place.value.model) ?? find(shown.current) ?? models[0];
  shown.current = entry?.id;
  return entry;
}

export function App() {
  const { view, search } = place.value;
  const logdir = useRoute("overview", {});
  const overview = logdir.data;
  const entry = useChosenModel(overview?.models ?? []);
  const described = useRoute("model", entry ? { model: entry.id } : null);
  const model = described.data;
  const { Page } = VIEWS[view];
  const facts = { ...(model && modelFacts(model, currentPoint(model)?.step)), search: search || null };
  const settled = model || !(entry || logdir.pending);
  return (
    <>
      <header class="top">
        <div>
          <Questions view={view} />
          {overview && entry && <ModelPicker models={overview.models} chosen={entry} />}
        </div>
        <div class="context">
          <Views view={view} />
          <Steps model={model} />
        </div>
      </header>
      <main>
        <h1 class="unseen">{VIEWS[view].name}</h1>
        <Statuses of={[logdir, described]} />
        {overview && (view === "overview" || !model) && (
          <Problems problems={overview.problems} open={!entry || described.error !== null} />
        )}
        {overview && settled && (
          <Guarded key={`${view} ${entry?.id}`}>
            <WithFacts facts={facts}>
              <Page overview={overview} model={model} />
            </WithFacts>
          </Guarded>
        )}
      </main>
    </>
  );
}
