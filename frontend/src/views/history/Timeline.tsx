import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { Measurement, ModelView } from "../../api/types";
import { SERIES_COLOURS } from "../../charts/colours";
import { LineChart, lineRows } from "../../charts/LineChart";
import { formatCount } from "../../lib/format";
import { indexAt, stepRange } from "../../lib/steps";
import {
  type Curves,
  curveRows,
  gapNotes,
  hasFigures,
  leadingFeatures,
  linesOf,
  nameLengthOf,
} from "../../ranking/curves";
import { ranksOf } from "../../ranking/standings";
import { place, update } from "../../state/place";
import { Card } from "../../ui/Card";
import { Empty, NoMatch, Notes } from "../../ui/messages";
import { LearnedCard } from "./LearnedCard";
import { ScalarCard } from "./ScalarCard";

interface Props {
  model: ModelView;
  curves: Curves;
  /** What the curves are of. */
  what: string;
  measurement?: Measurement;
  /** Says how far the curves hold. */
  children: ComponentChildren;
}

/** Importance, a scalar and rank, stacked on one step axis. */
export function Timeline({ model, curves, what, measurement, children }: Props) {
  const { search, step, log } = place.value;
  const { features, gaps, values, ranks } = useMemo(() => {
    const matching = leadingFeatures(curves, search);
    const features = matching.filter(hasFigures);
    const ranks = linesOf(curves.steps, features.slice(0, SERIES_COLOURS), (each) =>
      ranksOf(each, curves.features),
    );
    return { features, gaps: gapNotes(matching), values: linesOf(curves.steps, features), ranks };
  }, [curves, search]);
  if (features.length === 0) {
    if (gaps.length === 0) return <NoMatch what="features" />;
    return <Empty title="There is nothing to draw">{gaps.join(" ")} Choose another method.</Empty>;
  }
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
          {children}
          <LineChart
            label="Importance over time"
            lines={values}
            scale={log ? "log" : "from zero"}
            height={270}
            {...axis}
          />
          <Notes notes={gaps} />
        </Card>
        <ScalarCard model={model} axis={axis} />
        <Card title="Rank over time" subtitle={what} rows={() => lineRows(ranks)} chart>
          <LineChart label="Rank over time" lines={ranks} scale="rank" height={230} {...axis} />
        </Card>
      </div>
      <LearnedCard unit={model.step_unit} curves={curves} features={features} measurement={measurement} />
    </div>
  );
}
