import { expect, test } from "vitest";
import type { ImportanceSeries, Measurement } from "../api/types";
import { entriesAt } from "./ties";

const series = (name: string, value: number, members: string[] = []) => ({
  ...{ name, values: [value], members },
  ...{ bases: [[0, ""]], trusts: [[0, "high"]], directions: [[0, null]] },
});
const ranking = {
  method: { name: "simulation" },
  features: [series("a", 10), series("b", 9), series("c", 6), series("d", 1)],
  groups: [series("a and b", 3, ["a", "b"])],
} as ImportanceSeries;

test("a group takes the place of its members, which follow it with no rank", () => {
  expect(entriesAt(ranking, 0).map(({ name, rank, share }) => [name, rank, share])).toEqual([
    ["c", 1, 0.6],
    ["a and b", 2, 0.3],
    ["a", null, null],
    ["b", null, null],
    ["d", 3, 0.1],
  ]);
});

test("data says what is tied, and a group that the user named is no tie", () => {
  const partners = { a: ["d"], b: [], c: [], d: ["a"] };
  const measurement = {
    features: Object.entries(partners).map(([name, correlated_with]) => ({ name, correlated_with })),
    groups: [
      { name: "mine", columns: ["b", "c"], output_shift: 20 },
      { name: "a and d", columns: ["a", "d"], output_shift: 7 },
    ],
  } as Measurement;
  const entries = entriesAt(ranking, 0, measurement);
  expect(entries.map(({ name }) => name)).toEqual(["b", "a and d", "a", "d", "c"]);
  expect(entries[1]?.value).toBeNull();
});
