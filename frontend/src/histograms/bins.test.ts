import { sum } from "d3-array";
import { expect, test } from "vitest";
import { binsOf, filledBins, quantile, rebin } from "./bins";

const uneven = filledBins({ edges: [-100, 0, 1, 2, 3, 1e6], counts: [1, 10, 0, 30, 2] });

test("a bin's count is shared among the bins that it overlaps", () => {
  const bins = filledBins({ edges: [0, 1, 4], counts: [10, 30] });
  expect(rebin(bins, [0, 4], 2)).toEqual({ counts: [20, 20], below: 0, above: 0 });
});

test("values off the axis are counted on their side", () => {
  const { counts, below, above } = rebin(uneven, [0, 3], 3);
  expect([below, counts, above]).toEqual([1, [10, 0, 30], 2]);
});

test.each([
  [-3, 7, 9],
  [0.25, 0.26, 40],
  [5e6, 6e6, 3],
  [-1e9, 1e9, 121],
])("no value is lost between %d and %d in %d bins", (low, high, size) => {
  const { counts, below, above } = rebin(uneven, [low, high], size);
  expect(sum(counts) + below + above).toBeCloseTo(43);
});

test("a bin of no width lands in one bin, also at the very end", () => {
  const spike = (at: number) => rebin([{ low: at, high: at, count: 5 }], [0, 3], 3).counts;
  expect([spike(1.5), spike(3)]).toEqual([
    [0, 5, 0],
    [0, 0, 5],
  ]);
});

test("quantiles interpolate within a bin and skip empty ones", () => {
  const bins = filledBins({ edges: [0, 1, 2, 3], counts: [10, 0, 30] });
  expect([0, 0.125, 0.625, 1].map((share) => quantile(bins, share))).toEqual([0, 0.5, 2.5, 3]);
  expect(quantile([], 0.5)).toBeNull();
});

test("a logged histogram of equal values is a spike at their place", () => {
  const histogram = { edges: [-0.5, 0.5], counts: [7] };
  expect(binsOf({ histogram, statistics: null })).toEqual([{ low: 0, high: 0, count: 7 }]);
});
