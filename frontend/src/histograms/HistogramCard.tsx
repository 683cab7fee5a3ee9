import { sum } from "d3-array";
import { type ComponentChildren, Fragment } from "preact";
import { useMemo } from "preact/hooks";
import type { Answer } from "../api/cache";
import type { WeightsPoint, WeightsSeries } from "../api/types";
import { capitalized, formatNumber, plural } from "../lib/format";
import { contains, padded, type Range } from "../lib/range";
import { itemAt, stepName, stepRange } from "../lib/steps";
import { place, update } from "../state/place";
import { useOfferSteps } from "../state/steps";
import { Card } from "../ui/Card";
import { Loaded } from "../ui/Loaded";
import { Empty, Notes } from "../ui/messages";
import { axisFor } from "./axis";
import { binsOf, filledBins } from "./bins";
import { type Layer, stackOf } from "./layers";
import { MODES } from "./modes";

const AXIS_MARGIN = 0.04;

export interface Subject {
  title: string;
  heading?: ComponentChildren;
  subtitle: string;
  answer: Answer<WeightsSeries>;
}

interface Props extends Subject {
  unit: string;
  /** False where the one checkpoint records no step. */
  numbered?: boolean;
  height: number;
  /** The axes of the cards around it. It takes that of the values only if its own fit. */
  shared?: { values: Range; steps: Range } | null;
}

export function pointsIn(series: WeightsSeries | null, span: Range | null): WeightsPoint[] {
  return series?.points.filter(({ step }) => !span || contains(span, [step, step])) ?? [];
}

export function axisOf(points: WeightsPoint[], withOutliers: boolean): Range | null {
  return axisFor(points.map(binsOf), withOutliers);
}

function nonFiniteNotes(points: WeightsPoint[], unit: string | null): string[] {
  const first = points.find((point) => point.non_finite > 0);
  return first ? [`NaN or infinite values first appear at ${stepName(unit, first.step)}.`] : [];
}

function Caption({ layer, point, unit }: { layer: Layer; point?: WeightsPoint; unit: string | null }) {
  const beyond = Math.round(layer.below + layer.above);
  const extremes = [layer.below >= 0.5 && layer.bins[0]?.low, layer.above >= 0.5 && layer.bins.at(-1)?.high];
  const reach = extremes.flatMap((end) => (typeof end === "number" ? [formatNumber(end)] : [])).join(" and ");
  const facts = [
    plural(Math.round(sum(layer.bins, (bin) => bin.count)), "value"),
    point?.statistics &&
      `mean ${formatNumber(point.statistics.mean)}, std ${formatNumber(point.statistics.std, 2)}`,
    layer.nonFinite > 0 && `${layer.nonFinite} NaN or infinite`,
    beyond > 0 && `${plural(beyond, "value")} off the axis, out to ${reach}`,
  ];
  return (
    <p class="caption">
      <b>{capitalized(stepName(unit, layer.step))}</b>
      {facts.map(
        (fact, i) =>
          fact && (
            <Fragment key={i}>
              {" "}
              · <span class="fact">{fact}</span>
            </Fragment>
          ),
      )}
    </p>
  );
}

function Histograms({
  series,
  title,
  height,
  shared,
  numbered = true,
  ...props
}: Props & { series: WeightsSeries }) {
  const unit = numbered || series.points.length > 1 ? props.unit : null;
  const { mode, log, outliers, zoom, span, step } = place.value;
  const points = useMemo(() => pointsIn(series, span), [series, span]);
  const own = useMemo(() => axisOf(points, outliers) ?? ([0, 0] as Range), [points, outliers]);
  const apart = !zoom && shared && !contains(shared.values, own);
  const [low, high] = zoom ? padded(zoom, 0) : padded(shared && !apart ? shared.values : own, AXIS_MARGIN);
  const [first, last] =
    shared && points.length > 1 ? shared.steps : stepRange(points.map((point) => point.step));
  const stack = useMemo(
    () => stackOf(points, { range: [low, high], steps: [first, last] }, own),
    [points, low, high, first, last, own],
  );
  useOfferSteps(points);

  const current = itemAt(stack.layers, step);
  if (!current) {
    const remedy = span ? "Widen the range of steps." : "They appear once a checkpoint has been read.";
    return <Empty title="No histograms here">{series.notes.join(" ") || remedy}</Empty>;
  }
  // One ridge has no count axis to be read against.
  const { Chart } = MODES[mode === "ridgeline" && points.length === 1 ? "overlay" : mode];
  return (
    <>
      <Chart
        label={`Histograms of ${title}`}
        {...{ stack, current, unit, log, height }}
        onZoom={(range) => update({ zoom: range })}
      />
      <Caption layer={current} point={itemAt(points, step)} unit={unit} />
      <Notes icon="alarm" notes={nonFiniteNotes(series.points, unit)} />
      <Notes
        notes={[...(apart ? ["On its own axis: its values are far from the others'."] : []), ...series.notes]}
      />
    </>
  );
}

/** One block of weights over training, drawn as the user's settings say. */
export function HistogramCard(props: Props) {
  const { title, heading, subtitle, answer } = props;
  const rows = () =>
    (answer.data?.points ?? []).flatMap(({ step, histogram }) =>
      filledBins(histogram).map((bin) => ({ step, ...bin })),
    );
  return (
    <Card title={title} heading={heading} subtitle={subtitle} rows={rows} chart>
      <div style={{ minHeight: `${props.height}px` }}>
        <Loaded from={answer}>{(series) => <Histograms {...props} series={series} />}</Loaded>
      </div>
    </Card>
  );
}
