import type { Query } from "../../api/client";
import { useLiveRoute } from "../../api/hooks";
import { sortedBy } from "../../lib/sort";
import { itemUntil } from "../../lib/steps";

interface Sampled<T> {
  points: T[];
  steps?: number[];
}

/** Whether a summary's value at a step may be one that the sample of its points leaves out. */
export function isUnsampled(series: Sampled<{ step: number }> | null, step: number | null): boolean {
  if (!series?.steps || series.steps.length === series.points.length) return false;
  const sampled = itemUntil(series.points, step);
  return step !== null && sampled?.step !== step && sampled !== series.points.at(-1);
}

/** Fetches such a value. */
export function useValueAt(
  query: Query<"summary"> | undefined,
  series: Sampled<{ step: number }>,
  step: number | null,
) {
  return useLiveRoute("summary", query && isUnsampled(series, step) ? { ...query, step } : null);
}

/** The last point up to the step, among the sample and what was fetched besides. */
export function latestOf<T extends { step: number }>(
  points: T[],
  fetched: Sampled<T> | null,
  step: number | null,
) {
  const candidates = [itemUntil(points, step) ?? [], fetched?.points ?? []].flat() as T[];
  return itemUntil(
    sortedBy(candidates, (point) => point.step),
    step,
  );
}
