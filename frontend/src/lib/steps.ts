import { bisectCenter, bisectRight } from "d3-array";
import { format } from "d3-format";
import { type Range, spanOf } from "./range";

/** The last of the ascending steps that is not after `step`, or else the first. Null means the newest. */
export function indexAt(steps: number[], step: number | null): number {
  return step === null ? steps.length - 1 : Math.max(0, bisectRight(steps, step) - 1);
}

const stepsOf = (items: { step: number | null }[]) => items.map((item) => item.step ?? 0);

export function itemAt<T extends { step: number | null }>(items: T[], step: number | null): T | undefined {
  return items[indexAt(stepsOf(items), step)];
}

/** As `itemAt`, but never an item from after `step`. */
export function itemUntil<T extends { step: number }>(items: T[], step: number | null): T | undefined {
  const item = itemAt(items, step);
  return item && (step === null || item.step <= step) ? item : undefined;
}

export function nearestItem<T extends { step: number }>(items: T[], step: number): T | undefined {
  return items[bisectCenter(stepsOf(items), step)];
}

/** At most `limit` items, evenly spread, with the first and the last among them. */
export function thinned<T>(items: T[], limit: number): T[] {
  if (items.length <= limit) return items;
  const stride = (items.length - 1) / (limit - 1);
  return Array.from({ length: limit }, (_, i) => items[Math.round(i * stride)] as T);
}

/** An axis that holds the steps, with room around a lone one. */
export function stepRange(steps: number[]): Range {
  const [first, last] = spanOf(steps) ?? [0, 0];
  return first < last ? [first, last] : [first - 0.5, last + 0.5];
}

/** A part of an epoch gets as many decimals as keep it from reading as a whole one. */
export function formatStep(step: number): string {
  const apart = Math.abs(step - Math.round(step));
  return format(`,.${apart && Math.max(2, Math.ceil(-Math.log10(apart)))}~f`)(step);
}

/** A null unit is for a lone checkpoint that records no step. */
export function stepName(unit: string | null, step: number): string {
  return unit === null ? "the checkpoint" : `${unit} ${formatStep(step)}`;
}
