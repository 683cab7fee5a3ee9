import { sum } from "d3-array";
import type { Histogram, WeightsPoint } from "../api/types";
import { clamp, type Range, spanOf, widthOf } from "../lib/range";

export interface Bin {
  low: number;
  high: number;
  count: number;
}

/** A histogram on an even grid, with the values that fell off each end. */
export interface Rebinned {
  counts: number[];
  below: number;
  above: number;
}

export function filledBins({ edges, counts }: Histogram): Bin[] {
  return counts.flatMap((count, i) =>
    count > 0 ? [{ low: edges[i] ?? 0, high: edges[i + 1] ?? 0, count }] : [],
  );
}

/** A step's bins, drawn in to its extremes, so that equal values make a spike at the right place. */
export function binsOf({ histogram, statistics }: Pick<WeightsPoint, "histogram" | "statistics">): Bin[] {
  const bins = filledBins(histogram);
  const middle = bins.length === 1 ? bins.map(({ low, high }) => (low + high) / 2) : [];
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

/** Shares out each bin's count among the even bins that it overlaps. No value is lost. */
export function rebin(bins: Bin[], range: Range, size: number): Rebinned {
  const result: Rebinned = { counts: new Array(size).fill(0), below: 0, above: 0 };
  const position = (value: number) => ((value - range[0]) / widthOf(range)) * size;
  const add = (index: number, count: number) => {
    result.counts[index] = (result.counts[index] ?? 0) + count;
  };
  for (const bin of bins) {
    const [from, to] = [position(bin.low), position(bin.high)];
    if (to < 0) result.below += bin.count;
    else if (from > size) result.above += bin.count;
    else if (to <= from) add(Math.min(size - 1, Math.floor(from)), bin.count);
    else {
      const overlap = (part: Range) => ((clamp(to, part) - clamp(from, part)) / (to - from)) * bin.count;
      result.below += overlap([-Infinity, 0]);
      result.above += overlap([size, Infinity]);
      for (let i = Math.max(0, Math.floor(from)); i < Math.min(size, to); i++) add(i, overlap([i, i + 1]));
    }
  }
  return result;
}
