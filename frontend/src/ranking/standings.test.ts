import { expect, test } from "vitest";
import type { FeatureSeries } from "../api/types";
import { differences } from "../views/compare/differences";
import { firstReaching, ranksOf, standingsAt } from "./standings";

function curves(values: Record<string, (number | null)[]>) {
  const features = Object.entries(values).map(
    ([name, values]): FeatureSeries => ({
      name,
      values,
      errors: null,
      basis: "",
      trust: "high",
      members: [],
      bases: [
        [0, "assumed"],
        [2, "recorded"],
      ],
      trusts: [
        [0, "low"],
        [1, "high"],
      ],
      directions: [
        [0, null],
        [1, "up"],
        [2, "down"],
      ],
    }),
  );
  return { features };
}

test("features rank by magnitude, ties share a rank, and an unscored one has none", () => {
  const standings = standingsAt(curves({ a: [null], b: [1], c: [-6], d: [1], e: [0] }), 0);
  expect(standings.map(({ name, rank, share }) => [name, rank, share])).toEqual([
    ["c", 1, 0.75],
    ["b", 2, 0.125],
    ["d", 2, 0.125],
    ["e", 4, 0],
    ["a", null, null],
  ]);
});

test("trust, basis and direction are those of the step", () => {
  const at = (index: number) => standingsAt(curves({ a: [1, 2, 3, 4] }), index)[0];
  expect([0, 1, 3].map(at).map((each) => [each?.series.trust, each?.series.basis, each?.direction])).toEqual([
    ["low", "assumed", null],
    ["high", "assumed", "up"],
    ["high", "recorded", "down"],
  ]);
});

test("ranks over time follow a crossing", () => {
  const { features } = curves({ a: [1, 3, null], b: [2, 2, 2] });
  expect(features.map((feature) => ranksOf(feature, features))).toEqual([
    [2, 1, null],
    [1, 2, 1],
  ]);
});

test("a feature is learned when it first reaches a share of its last value", () => {
  expect([0.5, 0.9].map((share) => firstReaching([null, 1, 2, 5, 4], share))).toEqual([2, 3]);
  expect(firstReaching([3, -1, -2], 0.5)).toBe(1);
  expect(firstReaching([1, 1, null], 0.5)).toBe(-1);
});

test("a comparison tells what rose, fell, came and went", () => {
  const before = standingsAt(curves({ fell: [3], rose: [1], gone: [2] }), 0);
  const after = standingsAt(curves({ fell: [1], rose: [4], fresh: [2] }), 0);
  expect(
    differences(before, after, "value").map((row) => [row.name, row.before, row.after, row.change]),
  ).toEqual([
    ["rose", 1, 4, 3],
    ["fell", 3, 1, -2],
    ["fresh", undefined, 2, null],
    ["gone", 2, undefined, null],
  ]);
});
