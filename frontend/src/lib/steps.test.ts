import { range } from "d3-array";
import { expect, test } from "vitest";
import { formatStep, indexAt, itemUntil, thinned } from "./steps";

test("a step between two saves means the earlier, and none means the newest", () => {
  expect([5, 10, 25, 99, null].map((step) => indexAt([10, 20, 30], step))).toEqual([0, 0, 1, 2, 2]);
});

test("nothing is shown from after the step", () => {
  const items = [{ step: 10 }, { step: 20 }];
  expect([5, 10, 25, null].map((step) => itemUntil(items, step)?.step)).toEqual([undefined, 10, 20, 20]);
});

test("a part of an epoch never reads as a whole one", () => {
  expect([1200, 6.5, 6.3333, 6.9995].map(formatStep)).toEqual(["1,200", "6.5", "6.33", "6.9995"]);
});

test("thinning keeps both ends", () => {
  expect(thinned(range(101), 3)).toEqual([0, 50, 100]);
  expect(thinned([1, 2], 3)).toEqual([1, 2]);
});
