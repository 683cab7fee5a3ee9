import { range } from "d3-array";
import { expect, test } from "vitest";
import { indexAt, thinned } from "./steps";

test("a step between two saves means the earlier, and none means the newest", () => {
  expect([5, 10, 25, 99, null].map((step) => indexAt([10, 20, 30], step))).toEqual([0, 0, 1, 2, 2]);
});

test("thinning keeps both ends", () => {
  expect(thinned(range(101), 3)).toEqual([0, 50, 100]);
  expect(thinned([1, 2], 3)).toEqual([1, 2]);
});
