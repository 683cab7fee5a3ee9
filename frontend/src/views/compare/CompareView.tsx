import { useEffect } from "preact/hooks";
import { useLiveRoute, useRoute } from "../../api/hooks";
import type { ImportanceSeries, ModelView } from "../../api/types";
import { amend } from "../../host/url";
import { formatCount } from "../../lib/format";
import { itemAt } from "../../lib/steps";
import { MethodPicker } from "../../ranking/MethodPicker";
import { chosenMethod } from "../../ranking/useRanking";
import { bind, place, update } from "../../state/place";
import { Select } from "../../ui/controls";
import { Statuses } from "../../ui/Loaded";
import { Empty, Notes } from "../../ui/messages";
import { NoFeatures } from "../NoFeatures";
import type { ModelProps } from "../props";
import { DifferencesCard } from "./DifferencesCard";

const stepAt = (model: ModelView | null, step: number | null) =>
  itemAt(model?.points ?? [], step)?.step ?? null;

/** A model whose weights start at zero has nothing to compare with at first. */
function firstScoredStep({ steps, features }: ImportanceSeries): number | null {
  return steps.find((_, i) => features.some(({ values }) => values[i])) ?? steps[0] ?? null;
}

/** The model at the slider, against another of its steps or another model. */
export function CompareView({ overview, model }: ModelProps) {
  const { against, againstStep, step, output, by } = place.value;
  const alone = model.points.length < 2;
  const fallback = overview.models.find(({ id }) => (id === model.id) !== alone);
  const named = overview.models.find(({ id }) => id === against);
  const entry = named ?? fallback;
  // The address names the other model, or a shared link would compare with whichever run is newest by then.
  const unnamed = !against && entry?.id !== model.id ? entry?.id : undefined;
  useEffect(() => {
    if (unnamed) amend({ against: unnamed });
  }, [unnamed]);
  const method = chosenMethod(model);
  const ranked = useRoute("importance", { model: model.id, method });
  const described = useRoute("model", entry ? { model: entry.id } : null);
  const other = described.data;
  const earliest = entry?.id === model.id && ranked.data ? firstScoredStep(ranked.data) : null;
  const otherStep = stepAt(other, againstStep ?? earliest);
  const compared = useLiveRoute(
    "comparison",
    other && !ranked.pending
      ? {
          ...{ model: model.id, step: stepAt(model, step), against: other.id, against_step: otherStep },
          ...{ method, output, by: by === "share" ? "share" : "importance" },
        }
      : null,
  );
  if (model.features.length === 0) return <NoFeatures model={model} />;
  if (!entry) {
    return (
      <Empty title="Nothing to compare with">
        Save a second checkpoint, or point <code>--logdir</code> at a folder that holds several runs.
      </Empty>
    );
  }
  return (
    <>
      <div class="toolbar">
        <Select
          label="Compare with"
          options={overview.models.map(({ id, name }) => [id, id === model.id ? "this model" : name])}
          value={entry.id}
          onChange={(id) => update({ against: id, againstStep: null })}
        />
        {other?.numbered && (
          <Select
            label={`At ${other.step_unit}`}
            options={other.points.map((each) => [each.step, formatCount(each.step)])}
            {...bind("againstStep")}
            value={otherStep}
          />
        )}
        <span class="spacer" />
        <MethodPicker model={model} ranking={ranked.data} />
      </div>
      <Notes notes={against && !named ? [`The logdir has no model “${against}” to compare with.`] : []} />
      <Statuses of={[ranked, described, compared]} />
      <div aria-busy={compared.pending}>
        {compared.data && <DifferencesCard comparison={compared.data} />}
      </div>
    </>
  );
}
