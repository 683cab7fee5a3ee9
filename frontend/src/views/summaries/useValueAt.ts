import type { Query } from "../../api/client";
import { useLiveRoute } from "../../api/hooks";
import { sortedBy } from "../../lib/sort";
import { itemUntil } from "../../lib/steps";

interface Sampled<T> {
  points: T[];
  steps?: number[];
}

/** Fetches a summary's value at a step, where the sample of its points leaves that out. */
export function useValueAt(
  query: Query<"summary"> | undefined,
  series: Sampled<{ step: number }> | null,
  step: number | null,
) {
  const sampled = itemUntil(series?.points ?? [], step);
  const isSample = series?.steps && series.points.length < series.steps.length;
  const isMissing = isSample && sampled && sampled.step !== step && sampled !== series.points.at(-1);
  return useLiveRoute("summary", query && isMissing ? { ...query, step } : null);
}

/** The last point up to the step, among the sample and what `useValueAt` fetched. */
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
