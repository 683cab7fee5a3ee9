import { sum } from "d3-array";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { Answer } from "../api/cache";
import type { Query } from "../api/client";
import type { WeightsPoint } from "../api/types";
import { formatNumber, plural } from "../lib/format";
import { clamp, contains, padded, type Range } from "../lib/range";
import { stepName, stepRange } from "../lib/steps";
import { StepCaption, useCardStep } from "../shell/cardSteps";
import { place, update } from "../state/place";
import { Card } from "../ui/Card";
import { Loaded, Status } from "../ui/Loaded";
import { Empty, Notes } from "../ui/messages";
import { latestOf, useValueAt } from "../views/summaries/useValueAt";
import { axisFor } from "./axis";
import { binsOf, filledBins, offAxis } from "./bins";
import { asWeights, type Series } from "./blocks";
import { edgesFor, isCoarse, type Layer, layerOf, stackOf } from "./layers";
import { MODES } from "./modes";
import { useRecount } from "./useRecount";

const AXIS_MARGIN = 0.04;

export interface Subject {
  title: string;
  heading?: ComponentChildren;
  subtitle: string;
  /** Says what the values are. */
  explanation?: string;
  answer: Answer<Series>;
  /** The query behind the answer, through which more detail is fetched. A report has neither. */
  block?: Query<"weights">;
  summary?: Query<"summary">;
  /** False where its steps are as they were logged, and not those of the cards around it. */
  aligned?: boolean;
}

interface Props extends Subject {
  unit: string;
  /** False where the one checkpoint records no step. */
  numbered?: boolean;
  height: number;
  /** The axes of the cards around it. It takes that of the values only if its own fit. */
  shared?: { values: Range; steps: Range } | null;
}

export function pointsIn(series: Series | null, span: Range | null): Series["points"] {
  return series?.points.filter(({ step }) => !span || contains(span, [step, step])) ?? [];
}

export function axisOf(points: WeightsPoint[], withOutliers: boolean): Range | null {
  return axisFor(points.map(binsOf), withOutliers);
}

function nonFiniteNotes(points: WeightsPoint[], unit: string | null): string[] {
  const first = points.find((point) => point.non_finite > 0);
  return first ? [`NaN or infinite values first appear at ${stepName(unit, first.step)}.`] : [];
}

function factsOf({ known, nonFinite }: Layer, { statistics }: WeightsPoint, axis: Range) {
  const { below, above, exact } = offAxis(known, axis);
  const extremes = [below > 0 && known[0]?.low, above > 0 && known.at(-1)?.high];
  const reach = extremes.flatMap((end) => (typeof end === "number" ? [formatNumber(end)] : [])).join(" and ");
  return [
    plural(
      sum(known, (bin) => bin.count),
      "value",
    ),
    statistics && `mean ${formatNumber(statistics.mean)}, std ${formatNumber(statistics.std, 2)}`,
    nonFinite > 0 && `${nonFinite} NaN or infinite`,
    reach && `${exact ? "" : "about "}${plural(below + above, "value")} off the axis, out to ${reach}`,
  ];
}

/** The points within the user's range of steps, and the axes to draw them on. */
function useAxes(series: Series, { shared, aligned = true }: Props) {
  const { outliers, zoom } = place.value;
  const span = aligned ? place.value.span : null;
  const points = useMemo(() => pointsIn(series, span), [series, span]);
  const own = useMemo(() => axisOf(points, outliers) ?? ([0, 0] as Range), [points, outliers]);
  const apart = !zoom && shared && !contains(shared.values, own);
  const [low, high] = zoom ? padded(zoom, 0) : padded(shared && !apart ? shared.values : own, AXIS_MARGIN);
  const [first, last] =
    shared && aligned && points.length > 1 ? shared.steps : stepRange(points.map((point) => point.step));
  const axes = useMemo(() => {
    const range: Range = [low, high];
    return { range, steps: [first, last] as Range, edges: edgesFor(points, range, own) };
  }, [points, low, high, first, last, own]);
  return { points, span, axes, apart };
}

function Histograms({ series, ...props }: Props & { series: Series }) {
  const { title, height, numbered = true, aligned = true } = props;
  const { mode, log, zoom } = place.value;
  const unit = !aligned ? "step" : numbered || series.points.length > 1 ? props.unit : null;
  const { points, span, axes, apart } = useAxes(series, props);
  const steps = useMemo(() => series.steps ?? series.points.map((point) => point.step), [series]);
  const [chosen, slider] = useCardStep(steps, aligned);
  const step = span && chosen !== null ? clamp(chosen, span) : chosen;

  const recount = useRecount(props.block, points, [...axes.edges, ...axes.range], { step, zoomed: !!zoom });
  const stack = useMemo(() => stackOf(recount.counted, axes), [recount.counted, axes]);
  const unsampled = asWeights(useValueAt(props.summary, series, step));
  if (points.length === 0) {
    const remedy = span ? "Widen the range of steps." : "They appear once a checkpoint has been read.";
    return <Empty title="No histograms here">{series.notes.join(" ") || remedy}</Empty>;
  }
  const point = latestOf(recount.counted, unsampled.data, step);
  const current = point && layerOf(point, axes.edges);
  const coarse = zoom && current?.bins.some((bin) => isCoarse(stack, bin));
  const notes = [
    apart && "On its own axis: its values are far from the others'.",
    coarse &&
      (recount.answer.pending
        ? "Counting the values in this range…"
        : `Drawn in the bins that were ${point?.statistics ? "stored" : "logged"}, as the values are not at hand.`),
    recount.isOneStep && "Too large to count anew at every step, so the others keep their stored bins.",
    ...series.notes,
  ];
  // One ridge has no count axis to be read against.
  const { Chart } = MODES[mode === "ridgeline" && points.length === 1 ? "overlay" : mode];
  return (
    <div aria-busy={recount.answer.pending || unsampled.pending}>
      <Chart
        label={`Histograms of ${title}`}
        {...{ stack, current, unit, log, height }}
        onZoom={(range) => update({ zoom: range })}
      />
      {slider}
      <StepCaption
        {...{ unit, point }}
        first={points[0]?.step}
        wanted={unsampled.pending ? null : step}
        facts={current && factsOf(current, point, axes.range)}
      />
      {[recount.answer, unsampled].map((answer, i) => answer.error && <Status key={i} of={answer} />)}
      <Notes icon="alarm" notes={nonFiniteNotes(series.points, unit)} />
      <Notes notes={notes.flatMap((note) => note || [])} />
    </div>
  );
}

/** One block of weights over training, drawn as the user's settings say. */
export function HistogramCard(props: Props) {
  const { title, heading, subtitle, explanation, answer } = props;
  const rows = () =>
    (answer.data?.points ?? []).flatMap(({ step, histogram }) =>
      filledBins(histogram).map((bin) => ({ step, ...bin })),
    );
  return (
    <Card
      title={title}
      heading={heading}
      subtitle={subtitle}
      rows={rows}
      context={{ step_unit: props.unit }}
      chart
    >
      <div style={{ minHeight: `${props.height}px` }}>
        <Loaded from={answer}>{(series) => <Histograms {...props} series={series} />}</Loaded>
      </div>
      {explanation && <p class="caption meaning">{explanation}</p>}
    </Card>
  );
}
