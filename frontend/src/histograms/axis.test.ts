import { expect, test } from "vitest";
import type { Histogram } from "../api/types";
import { axisFor, commonRange } from "./axis";
import { filledBins } from "./bins";

const axisOf = (steps: Histogram[], withOutliers: boolean) => axisFor(steps.map(filledBins), withOutliers);

const bell = (scale: number) => ({
  edges: [-3, -2, -1, 0, 1, 2, 3].map((edge) => edge * scale),
  counts: [2, 14, 34, 34, 14, 2],
});
const withOutlier = { edges: [...bell(1).edges, 1e6], counts: [...bell(1).counts, 1] };

test("an outlier leaves the axis on the bulk, unless it is asked for", () => {
  expect(axisOf([withOutlier], false)).toEqual([-3, 3]);
  expect(axisOf([withOutlier], true)).toEqual([-3, 1e6]);
});

test("an outlier among a dozen values is set aside too", () => {
  expect(axisOf([{ edges: [0, 1, 2, 1e6], counts: [6, 5, 1] }], false)).toEqual([0, 2]);
});

test("the axis follows growth but not a step that blew up", () => {
  expect(axisOf([bell(0.1), bell(1), bell(4), bell(1e5)], false)).toEqual([-12, 12]);
});

test("steps of all zeros do not make later ones look blown up", () => {
  const zeros = { edges: [0, 0], counts: [100] };
  expect(axisOf([zeros, zeros, bell(1)], false)).toEqual([-3, 3]);
  expect(axisOf([zeros], false)).toEqual([0, 0]);
});

test("with no finite values there is no axis", () => {
  expect(axisOf([{ edges: [], counts: [] }], false)).toBeNull();
});

test("a narrow range far from the rest is left out", () => {
  expect(
    commonRange(
      [
        [-1, 1],
        [-2, 2],
        [500, 500.1],
      ],
      8,
    ),
  ).toEqual([-2, 2]);
});
