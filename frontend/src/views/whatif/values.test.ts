import { expect, test } from "vitest";
import type { Field } from "../../api/types";
import { parseValue, valueText } from "./values";

const field = (kind: Field["kind"], more: Partial<Field> = {}): Field => ({
  ...{ name: "x", kind, is_list: false, choices: [], low: null, high: null },
  ...more,
});

test.each([
  [field("number"), "-1.5e2", -150],
  [field("number"), "", undefined],
  [field("number"), "Infinity", undefined],
  [field("integer"), "1.5", undefined],
  [field("choice", { choices: ["007"] }), "007", "007"],
  [field("choice", { choices: [1, 2] }), "2", 2],
  [field("text", { is_list: true }), "a, b c,", ["a", "b c"]],
  [field("number", { is_list: true }), "1, x", undefined],
])("typed text becomes the field's kind of value (%#)", (of, text, value) => {
  expect(parseValue(of, text)).toEqual(value);
});

test("a float32 is shown without its binary tail", () => {
  expect(valueText([Math.fround(0.1), 123456789])).toBe("0.1, 123456789");
});
