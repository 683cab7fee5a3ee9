import { expect, test } from "vitest";
import { offsets, ranks } from "./swarm";

test("dots that would overlap go to both sides, and a lone one stays on the line", () => {
  expect(offsets([0, 1, 1, 50], 4).map((offset) => offset + 0)).toEqual([0, 0.25, -0.25, 0]);
});

test("colour goes by rank, and a rare flag still gets both ends", () => {
  expect(ranks([1, 1000, 2, null])).toEqual([0, 1, 0.5, null]);
  expect(ranks([0, 0, 0, 1])).toEqual([0, 0, 0, 1]);
  expect(ranks([5, 5])).toEqual([null, null]);
});
