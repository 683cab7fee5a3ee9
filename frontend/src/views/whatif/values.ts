import type { Field } from "../../api/types";
import type { Value } from "../../state/place";

type Scalar = string | number;

function scalarText(value: Scalar): string {
  // Seven digits are all that a float32 holds.
  return typeof value === "number" && !Number.isInteger(value)
    ? String(Number(value.toPrecision(7)))
    : String(value);
}

export function valueText(value: Value | undefined): string {
  return [value ?? []].flat().map(scalarText).join(", ");
}

function parseScalar({ kind, choices }: Field, text: string): Scalar | undefined {
  if (kind === "text" || (kind === "choice" && typeof choices[0] !== "number")) return text;
  const number = text.trim() ? Number(text) : Number.NaN;
  return (kind === "number" ? Number.isFinite(number) : Number.isInteger(number)) ? number : undefined;
}

/** What was typed into a field, or undefined if the field cannot take it. */
export function parseValue(field: Field, text: string): Value | undefined {
  if (!field.is_list) return parseScalar(field, text);
  const entries = text.split(",").flatMap((entry) => entry.trim() || []);
  const values = entries.map((entry) => parseScalar(field, entry));
  return values.every((value) => value !== undefined) ? values : undefined;
}

/** Why a field cannot take a text. */
export function faultOf({ kind, is_list }: Field, text: string): string {
  if (!text.trim()) return "Enter a number.";
  const wanted = `${is_list ? "a list of " : "a "}${kind === "number" ? "" : "whole "}number${is_list ? "s" : ""}`;
  const hint = !is_list && text.includes(",") ? " Use no comma, and a point for decimals." : "";
  return `“${text}” is not ${wanted}.${hint}`;
}
