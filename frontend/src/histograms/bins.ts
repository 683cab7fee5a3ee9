import { bisector, pairs, range, sum, tickStep } from "d3-array";
import type { Histogram, WeightsPoint } from "../api/types";
import { rangeFormat } from "../lib/format";
import { clamp, type Range, spanOf } from "../lib/range";

/** Both count the digits after the first that tells a bin's ends apart. */
const [MOST_DIGITS, ROUNDED_DIGITS] = [8, 3];

export interface Bin {
  low: number;
  high: number;
  count: number;
}

/** TensorFlow logs equal values in a bin this wide, and the server puts them in one of next to no width. */
const isSpike = ({ low, high }: Bin) =>
  high - low === 1 || high - low <= 2.1e-6 * (Math.abs(low + high) / 2 || 1);

export function filledBins({ edges, counts }: Histogram): Bin[] {
  return counts.flatMap((count, i) =>
    count > 0 ? [{ low: edges[i] ?? 0, high: edges[i + 1] ?? 0, count }] : [],
  );
}

/** A step's bins, drawn in to its extremes, so that equal values make a spike at the right place. */
export function binsOf({ histogram, statistics }: Pick<WeightsPoint, "histogram" | "statistics">): Bin[] {
  const bins = filledBins(histogram);
  const middle = bins.length === 1 ? bins.filter(isSpike).map(({ low, high }) => (low + high) / 2) : [];
  const extremes = spanOf([statistics?.min, statistics?.max]) ?? spanOf(middle);
  if (!extremes) return bins;
  return bins.map(({ low, high, count }) => ({
    low: clamp(low, extremes),
    high: clamp(high, extremes),
    count,
  }));
}

/** Values are taken to be spread evenly within a bin. Null for an empty histogram. */
export function quantile(bins: Bin[], share: number): number | null {
  let remaining = share * sum(bins, (bin) => bin.count);
  for (const { low, high, count } of bins) {
    if (remaining <= count) return low + (high - low) * (remaining / count);
    remaining -= count;
  }
  return bins.at(-1)?.high ?? null;
}

/** Edges that cover the range in about `count` bins. Each bin is centred on a round number, zero among them. */
export function roundEdges([low, high]: Range, count: number): number[] {
  const width = tickStep(low, high, count);
  const ticks = range(Math.floor(low / width + 0.5), Math.ceil(high / width + 0.5) + 1);
  return ticks.map((tick) => Number(((tick - 0.5) * width).toPrecision(14)));
}

const countBefore = bisector((bin: Bin) => bin.low).left;

/** The bin that has this value strictly inside, so that nobody knows how many lie on either side of it. */
function binAround(bins: Bin[], value: number): Bin | undefined {
  const bin = bins[countBefore(bins, value) - 1];
  return bin && value < bin.high ? bin : undefined;
}

/**
 * Joins bins so that they come as near to these even edges as is known. No bin is ever split, so each
 * count is true of its range.
 */
export function regroup(bins: Bin[], edges: number[]): Bin[] {
  const narrowest = ((edges[1] ?? 0) - (edges[0] ?? 0)) / 2;
  const kept: number[] = [];
  edges.forEach((edge, i) => {
    const { low = edge, high = edge } = binAround(bins, edge) ?? {};
    const isLast = i === edges.length - 1;
    const known = i === 0 || (!isLast && edge - low < high - edge) ? low : high;
    const gap = known - (kept.at(-1) ?? -Infinity);
    if (gap >= narrowest || (isLast && gap > 0)) kept.push(known);
  });
  return pairs(kept, (low, high) => {
    const inside = bins.slice(countBefore(bins, low), countBefore(bins, high));
    return { low, high, count: sum(inside, (bin) => bin.count) };
  });
}

/** How many values lie off each end of an axis. The figures are estimates where a bin reaches across an end. */
export function offAxis(bins: Bin[], [start, end]: Range) {
  const share = ({ low, high }: Bin, beyond: number) => clamp(beyond / (high - low) || 0, [0, 1]);
  return {
    below: Math.round(sum(bins, (bin) => bin.count * share(bin, start - bin.low))),
    above: Math.round(sum(bins, (bin) => bin.count * share(bin, bin.high - end))),
    exact: !binAround(bins, start) && !binAround(bins, end),
  };
}

/** A bin's range in as many digits as make it exact. Where that takes too many, it is marked as rounded. */
export function formatRange({ low, high }: Bin): string {
  const written = (digits: number) => [low, high].map(rangeFormat([low, high], 10 ** digits));
  const read = (text: string) => Number(text.replace("−", "-").replaceAll(",", ""));
  const exact = range(MOST_DIGITS)
    .map(written)
    .find(([a = "", b = ""]) => read(a) === low && read(b) === high);
  return (exact ? "" : "≈ ") + (exact ?? written(ROUNDED_DIGITS)).join(" to ");
}
