import { tickStep } from "d3-array";
import { format } from "d3-format";
import type { Block } from "../api/types";
import type { Range } from "./range";

type Maybe = number | null | undefined;

const MISSING = "–";
const needsExponent = (size: number) => size !== 0 && (size < 1e-4 || size >= 1e6);

export function formatNumber(value: Maybe, digits = 3): string {
  if (value === null || value === undefined) return MISSING;
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (needsExponent(size)) return format(`.${digits - 1}~e`)(value);
  return format(size >= 10 ** digits ? ",.0f" : `,.${digits}r`)(value);
}

export function formatSigned(value: Maybe, digits = 3): string {
  return (value && value > 0 ? "+" : "") + formatNumber(value, digits);
}

export function formatCount(value: Maybe): string {
  return value === null || value === undefined ? MISSING : format(",.2~f")(value);
}

export function formatShare(value: Maybe): string {
  if (value === null || value === undefined) return MISSING;
  if (value !== 0 && Math.abs(value) < 1e-5) return value > 0 ? "< 0.001%" : "0.0%";
  return format(value !== 0 && Math.abs(value) < 0.001 ? ".1~p" : ".1%")(value);
}

/** Writes numbers with just enough digits to tell apart `count` even marks across the range. */
export function rangeFormat([low, high]: Range, count: number): (value: number) => string {
  const size = Math.max(Math.abs(low), Math.abs(high));
  const lastDigit = Math.floor(Math.log10(tickStep(low, high, count) || size || 1));
  const specifier = needsExponent(size)
    ? `.${Math.max(0, Math.floor(Math.log10(size)) - lastDigit)}~e`
    : `,.${Math.max(0, -lastDigit)}f`;
  return (value) => (value === 0 ? "0" : format(specifier)(value));
}

export function plural(count: number, noun: string, nouns = `${noun}s`): string {
  return `${formatCount(count)} ${count === 1 ? noun : nouns}`;
}

export const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
export const formatShape = (shape: number[]) => shape.map(formatCount).join(" × ") || "scalar";

/** [start, stop) as people count: "rows 3–10". */
export function formatRows([start, stop]: NonNullable<Block["rows"]>): string {
  return stop - start === 1 ? `row ${start}` : `rows ${start}–${stop - 1}`;
}

/** Cuts the middle, since long names tend to differ at their ends. */
export function shortened(text: string, length: number): string {
  if (text.length <= length) return text;
  const tail = Math.floor((length - 1) / 2);
  return `${text.slice(0, length - 1 - tail)}…${text.slice(-tail)}`;
}
