import { pairs, range } from "d3-array";
import { expect, test } from "vitest";
import { binsOf, filledBins, formatRange, offAxis, quantile, regroup, roundEdges } from "./bins";

const uneven = filledBins({ edges: [-100, 0, 1, 2, 3, 1e6], counts: [1, 10, 0, 30, 2] });

test("edges are round, and zero is the middle of a bin", () => {
  expect(roundEdges([-0.02, 0.02], 4)).toEqual([-0.025, -0.015, -0.005, 0.005, 0.015, 0.025]);
});

test("a zoom into one bin shows that bin whole", () => {
  expect(regroup(uneven, roundEdges([2.2, 2.3], 40))).toEqual([{ low: 2, high: 3, count: 30 }]);
});

test.each([
  [-3, 7, 9],
  [0.25, 0.26, 40],
  [-0.4, 0.9, 7],
  [5e6, 6e6, 3],
  [-1e9, 1e9, 91],
])("between %d and %d, each of about %d bins has the count of its range", (start, end, size) => {
  const values = range(500).map((i) => Math.sin(i) ** 3);
  const count = (low: number, high: number) => values.filter((value) => low <= value && value < high).length;
  const edges = [-1, ...range(-0.5, 0.5, 1 / 32), 1];
  const bins = regroup(filledBins({ edges, counts: pairs(edges, count) }), roundEdges([start, end], size));
  expect(bins.map((bin) => bin.count)).toEqual(bins.map(({ low, high }) => count(low, high)));
  expect(bins[0]?.low).toBeLessThanOrEqual(start);
  expect(bins.at(-1)?.high).toBeGreaterThanOrEqual(end);
});

test("a bin of no width lands in one bin", () => {
  const spike = (at: number) => regroup([{ low: at, high: at, count: 5 }], [0, 1, 2]).map((bin) => bin.count);
  expect([spike(0.5), spike(1)]).toEqual([
    [5, 0],
    [0, 5],
  ]);
});

test("values off the axis are counted on their side, or else estimated", () => {
  expect(offAxis(uneven, [0, 3])).toEqual({ below: 1, above: 2, exact: true });
  expect(offAxis(uneven, [0.5, 3])).toEqual({ below: 6, above: 2, exact: false });
});

test.each([
  [0.095, 0.105, "0.095 to 0.105"],
  [-0.10546875, -0.09765625, "−0.10546875 to −0.09765625"],
  [1.5e-9, 2.5e-9, "1.5e-9 to 2.5e-9"],
  [1 / 3, 2 / 3, "≈ 0.3333 to 0.6667"],
])("the range from %d to %d is exact or marked", (low, high, text) => {
  expect(formatRange({ low, high, count: 1 })).toBe(text);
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

test("values that merely share a logged bin are no spike", () => {
  const histogram = { edges: [0.95, 0.99], counts: [7] };
  expect(binsOf({ histogram, statistics: null })).toEqual([{ low: 0.95, high: 0.99, count: 7 }]);
});
