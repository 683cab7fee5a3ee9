import { expect, test } from "vitest";
import type { FeatureSeries } from "../api/types";
import { learningOf } from "../views/history/learning";
import { ranksOf, standingsAt } from "./standings";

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

test("a feature is learned as it rises, and what random weights gave it does not count", () => {
  const { features } = curves({
    rose: [6, 7, 9, 10],
    noise: [2, 3, 1, 2],
    tiny: [0, 0, 0, 0.1],
    lost: [1, 1, 1, null],
  });
  expect(features.map((series) => learningOf(series, [0, 10, 20, 30], 10))).toEqual([
    { half: 2, most: 3 },
    "no rise",
    "hardly used",
    "no figure",
  ]);
  const trained = features.map((series) => learningOf({ ...series, trusts: [] }, [1, 2, 3, 4], 10));
  expect(trained[0]).toEqual({ half: 0, most: 2 });
});
