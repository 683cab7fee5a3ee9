import { useRoute } from "../../api/hooks";
import type { ImportanceSeries, ModelView } from "../../api/types";
import { formatCount } from "../../lib/format";
import { indexAt, stepName } from "../../lib/steps";
import { MethodPicker } from "../../ranking/MethodPicker";
import { standingsAt } from "../../ranking/standings";
import { useRanking } from "../../ranking/useRanking";
import { atStep, figureName } from "../../ranking/wording";
import { bind, place, update } from "../../state/place";
import { Select } from "../../ui/controls";
import { Statuses } from "../../ui/Loaded";
import { Empty, Notes } from "../../ui/messages";
import { NoFeatures } from "../NoFeatures";
import type { ModelProps } from "../props";
import { DifferencesCard } from "./DifferencesCard";
import { differences } from "./differences";

interface Side {
  model: ModelView;
  ranking: ImportanceSeries;
  index: number;
}

function sideOf(model: ModelView | null, ranking: ImportanceSeries | null, step: number | null): Side | null {
  return model && ranking?.steps.length ? { model, ranking, index: indexAt(ranking.steps, step) } : null;
}

/** A model whose weights start at zero has no shares to compare with at first. */
function firstScoredStep({ steps, features }: ImportanceSeries): number | null {
  return steps.find((_, i) => features.some(({ values }) => values[i])) ?? steps[0] ?? null;
}

function Comparison({ before, after }: { before: Side; after: Side }) {
  const oneModel = before.model.id === after.model.id;
  const name = ({ model, ranking, index }: Side) =>
    oneModel
      ? stepName(model.step_unit, ranking.steps[index] ?? 0)
      : model.name + atStep(model, ranking.steps[index]);
  const caveats = (side: Side) =>
    (side.ranking.notes[side.index] ?? []).map((note) => `For ${name(side)}: ${note}`);
  const standings = (side: Side) => standingsAt(side.ranking, side.index);
  return (
    <>
      <DifferencesCard
        all={differences(standings(before), standings(after), place.value.by)}
        subtitle={`${figureName(after.model, after.ranking)}, from ${name(before)} to ${name(after)}`}
      />
      <Notes notes={[before, after].flatMap(caveats)} />
    </>
  );
}

/** The model at the slider, against another of its steps or another model. */
export function CompareView({ overview, model }: ModelProps) {
  const { against, againstStep, step, output } = place.value;
  const alone = model.points.length < 2;
  const fallback = overview.models.find(({ id }) => (id === model.id) !== alone);
  const entry = overview.models.find(({ id }) => id === against) ?? fallback;
  const same = entry?.id === model.id;
  const ranked = useRanking(model);
  const method = ranked.data?.method.name;
  const described = useRoute("model", entry ? { model: entry.id } : null);
  const theirs = useRoute(
    "importance",
    entry && method && !same ? { model: entry.id, method, output } : null,
  );
  if (model.features.length === 0) return <NoFeatures model={model} />;
  if (!entry) {
    return (
      <Empty title="Nothing to compare with">
        Save a second checkpoint, or point <code>--logdir</code> at a folder that holds several runs.
      </Empty>
    );
  }
  const earliest = same && ranked.data ? firstScoredStep(ranked.data) : null;
  const before = sideOf(described.data, same ? ranked.data : theirs.data, againstStep ?? earliest);
  const after = sideOf(model, ranked.data, step);
  return (
    <>
      <div class="toolbar">
        <Select
          label="Compare with"
          options={overview.models.map(({ id, name }) => [id, id === model.id ? "this model" : name])}
          value={entry.id}
          onChange={(id) => update({ against: id, againstStep: null })}
        />
        {before?.model.numbered && (
          <Select
            label={`At ${before.model.step_unit}`}
            options={before.ranking.steps.map((each) => [each, formatCount(each)])}
            {...bind("againstStep")}
            value={before.ranking.steps[before.index] ?? null}
          />
        )}
        <span class="spacer" />
        <MethodPicker model={model} ranking={ranked.data} />
      </div>
      <Statuses of={[ranked, described, theirs]} />
      {before && after && <Comparison before={before} after={after} />}
    </>
  );
}
