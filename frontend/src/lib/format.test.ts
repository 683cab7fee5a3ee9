import { ticks } from "d3-array";
import { expect, test } from "vitest";
import { formatNumber, formatRows, formatShare, rangeFormat, shortened } from "./format";
import type { Range } from "./range";

test.each([
  [0.12345, "0.123"],
  [-2, "−2.00"],
  [12345.6, "12,346"],
  [1e6, "1e+6"],
  [2.5e-7, "2.5e-7"],
  [0, "0"],
  [null, "–"],
])("%s is written %s", (value, text) => expect(formatNumber(value)).toBe(text));

test("a tiny share is not written as zero", () => {
  expect([0.256, 0.00004, 1e-9, 0].map(formatShare)).toEqual(["25.6%", "0.004%", "< 0.001%", "0.0%"]);
});

test.each<Range>([
  [0.9697, 0.9703],
  [-1e-9, 3e-9],
  [1e6, 1e6 + 4],
  [-5, 5],
])("ticks from %d to %d read back as their values", (low, high) => {
  const marks = ticks(low, high, 5);
  const read = marks.map(rangeFormat([low, high], 5)).map((text) => Number(text.replace("−", "-")));
  expect(read).toEqual(marks);
});

test("rows are named by their first and last", () => {
  expect([formatRows([3, 11]), formatRows([4, 5])]).toEqual(["rows 3–10", "row 4"]);
});

test("a shortened name keeps both ends", () => expect(shortened("customer_segment_17", 9)).toBe("cust…t_17"));
