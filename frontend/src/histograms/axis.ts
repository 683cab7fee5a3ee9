import { median, sum } from "d3-array";

import { contains, type Range, spanOf } from "../lib/range";
import { type Bin, quantile } from "./bins";

const TAIL_SHARE = 0.01;
const FEWEST_WITH_OUTLIERS = 8;

const extentOf = (bins: Bin[]) => spanOf(bins.flatMap((bin) => [bin.low, bin.high]));

/** Where the values lie, leaving out those further from the middle 98% than its own width. */
function bulkOf(bins: Bin[]): Range | null {
  const total = sum(bins, (bin) => bin.count);
  if (total < FEWEST_WITH_OUTLIERS) return extentOf(bins);
  // Even a small sample sets its one most extreme value aside.
  const tail = Math.max(TAIL_SHARE, 1.5 / total);
  const [low, high] = [quantile(bins, tail) ?? 0, quantile(bins, 1 - tail) ?? 0];
  const fence: Range = [low - (high - low), high + (high - low)];
  const near = extentOf(bins.filter((bin) => contains(fence, [bin.low, bin.high])));
  return spanOf([low, high, ...(near ?? [])]);
}

/** The union of the ranges, without any that reaches `tolerance` times as far as is typical. */
export function commonRange(ranges: Range[], tolerance: number): Range | null {
  const centre = median(ranges, ([low, high]) => (low + high) / 2) ?? 0;
  const reach = ([low, high]: Range) => Math.max(centre - low, high - centre);
  const reaches = ranges
    .map(reach)
    .filter((each) => each > 0)
    .sort((a, b) => a - b);
  const typical = reaches[Math.floor(reaches.length / 2)] ?? 0;
  return spanOf(ranges.filter((range) => reach(range) <= typical * tolerance).flat());
}

/** Weights may grow this much in healthy training; a step beyond it has blown up. */
const STEP_TOLERANCE = 30;

/** One axis for all steps, on which neither an outlier nor a blown-up step flattens the rest. */
export function axisFor(steps: Bin[][], withOutliers: boolean): Range | null {
  if (withOutliers) return extentOf(steps.flat());
  const bulks = steps.map(bulkOf).filter((bulk) => bulk !== null);
  return commonRange(bulks, STEP_TOLERANCE);
}
