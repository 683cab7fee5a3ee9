import { expect, test } from "vitest";
import { withFacts } from "./facts";
import { arrangeAs } from "./order";

test("a fact never takes the place of a column", () => {
  const facts = { model: "m", step: 3, row: 7, search: null };
  expect(withFacts([{ step: 1, row: 0.5 }], facts)).toEqual([
    { step: 1, row: 0.5, model: "m", context_row: 7 },
  ]);
});

test("items follow their rows by name, or else by position", () => {
  const rows = [{ name: "a" }, { name: "b" }, { name: "c" }];
  const arrange = arrangeAs(rows, rows.toReversed());
  expect(arrange([{ feature: "a" }, { feature: "c" }])).toEqual([{ feature: "c" }, { feature: "a" }]);
  expect(arrange([0, 1, 2])).toEqual([2, 1, 0]);
  expect(arrange([0, 1])).toEqual([0, 1]);
});
