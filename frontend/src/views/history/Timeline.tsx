import { useMemo } from "preact/hooks";
import type { ModelView } from "../../api/types";
import { SERIES_COLOURS } from "../../charts/colours";
import { LineChart, lineRows } from "../../charts/LineChart";
import { formatCount } from "../../lib/format";
import { indexAt, stepRange } from "../../lib/steps";
import { type Curves, curveRows, leadingFeatures, linesOf, nameLengthOf } from "../../ranking/curves";
import { ranksOf } from "../../ranking/standings";
import { place, update } from "../../state/place";
import { Card } from "../../ui/Card";
import { NoMatch } from "../../ui/messages";
import { LearnedCard } from "./LearnedCard";
import { ScalarCard } from "./ScalarCard";

interface Props {
  model: ModelView;
  curves: Curves;
  /** What the curves are of. */
  what: string;
}

/** Importance, a scalar and rank, stacked on one step axis. */
export function Timeline({ model, curves, what }: Props) {
  const { search, step, log } = place.value;
  const { features, values, ranks } = useMemo(() => {
    const features = leadingFeatures(curves, search);
    const ranks = linesOf(curves.steps, features.slice(0, SERIES_COLOURS), (each) =>
      ranksOf(each, curves.features),
    );
    return { features, values: linesOf(curves.steps, features), ranks };
  }, [curves, search]);
  if (features.length === 0) return <NoMatch what="features" />;
  const axis = {
    unit: model.step_unit,
    steps: stepRange(model.points.map((point) => point.step)),
    restarts: model.restarts,
    nameLength: Math.max(10, nameLengthOf(values)),
    current: curves.steps[indexAt(curves.steps, step)],
    onPick: (picked: number) => update({ step: picked }),
  };
  const which =
    features.length > SERIES_COLOURS
      ? `; the top ${SERIES_COLOURS} of ${formatCount(features.length)} in colour`
      : "";
  return (
    <div class="split timeline">
      <div class="stack">
        <Card
          title="Importance over time"
          subtitle={what + which}
          rows={() => curveRows(curves.steps, features)}
          chart
        >
          <LineChart
            label="Importance over time"
            lines={values}
            scale={log ? "log" : "from zero"}
            height={270}
            {...axis}
          />
        </Card>
        <ScalarCard model={model} axis={axis} />
        <Card title="Rank over time" subtitle={what} rows={() => lineRows(ranks)} chart>
          <LineChart label="Rank over time" lines={ranks} scale="rank" height={230} {...axis} />
        </Card>
      </div>
      <LearnedCard unit={model.step_unit} steps={curves.steps} features={features} />
    </div>
  );
}
