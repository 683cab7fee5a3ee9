import { expect, test } from "vitest";
import type { Block, PartView } from "../api/types";
import { blocksOf } from "./blocks";

const rows: Block = { variable: "kernel", rows: [0, 3], axis: 0 };

function roles(part: Partial<PartView>): string[] {
  const whole: PartView = {
    kind: "numeric",
    kernel: rows,
    table: rows,
    categories: null,
    rows_seen: null,
    shared_with: [],
    ...part,
  };
  return blocksOf({ name: "a", parameters: 3, parts: [whole] }, false).map(({ role }) => role);
}

test("an embedding has a table and kernel rows", () => {
  expect(roles({ categories: 9, table: { variable: "table", rows: null, axis: 0 } })).toEqual([
    "table",
    "kernel",
  ]);
});

test("linear weights show once", () => {
  expect(roles({})).toEqual(["kernel"]);
  expect(roles({ categories: 3 })).toEqual(["table"]);
});
