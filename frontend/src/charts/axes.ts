import type { ScaleOptions } from "@observablehq/plot";
import { ticks } from "d3-array";
import { format } from "d3-format";
import { formatCount, rangeFormat } from "../lib/format";
import type { Range } from "../lib/range";

const QUIET = { label: null, tickSize: 0, tickPadding: 6, labelArrow: "none" } as const;
const CHARACTER_WIDTH = 6.2;

/** An axis whose labels stay distinct however narrow its range. */
export function valueAxis(domain: Range, count: number): ScaleOptions {
  return { ...QUIET, domain, ticks: ticks(...domain, count), tickFormat: rangeFormat(domain, count) };
}

/** An axis of steps or ranks, which are whole numbers. */
export function wholeAxis(domain: Range, count: number): ScaleOptions {
  const tickFormat = domain[1] >= 1e5 ? format("~s") : formatCount;
  return { ...QUIET, domain, ticks: ticks(...domain, count).filter(Number.isInteger), tickFormat };
}

export function logAxis(domain: Range, count: number): ScaleOptions {
  return { ...QUIET, type: "log", domain, ticks: count, tickFormat: "~g" };
}

export const textWidth = (characters: number) => characters * CHARACTER_WIDTH;

/** The room that the labels of a value axis need. */
export function labelWidth(domain: Range, count: number): number {
  return textWidth(Math.max(...domain.map((end) => rangeFormat(domain, count)(end).length))) + 10;
}

/** How many labels fit side by side along a value axis. */
export function ticksAcross(domain: Range, width: number): number {
  return Math.max(2, Math.floor(width / (labelWidth(domain, 10) + 36)));
}
