import { useMemo } from "preact/hooks";
import type { Query } from "../api/client";
import { useLiveRoute } from "../api/hooks";
import type { WeightsPoint } from "../api/types";
import { itemUntil } from "../lib/steps";

/** About a second's work for the server. */
const MOST_VALUES = 2 ** 26;
/** Opening a checkpoint takes about as long as counting this many. */
const VALUES_PER_OPENING = 250_000;

/**
 * Has the server count a block's values between the edges that are drawn, and returns the points with
 * those finer histograms. Of a large block only the `step` shown is counted, and only when zoomed.
 */
export function useRecount<T extends WeightsPoint>(
  block: Query<"weights"> | undefined,
  points: T[],
  edges: number[],
  { step, zoomed }: { step: number | null; zoomed: boolean },
) {
  const saved = points.filter((point) => point.statistics);
  const isLarge = saved.length * ((saved[0]?.statistics?.count ?? 0) + VALUES_PER_OPENING) > MOST_VALUES;
  const only = isLarge && zoomed ? itemUntil(saved, step)?.step : undefined;
  const isWanted = block && saved.length > 0 && (!isLarge || only !== undefined);
  const answer = useLiveRoute("bins", isWanted ? { ...block, edges, step: only } : null);
  const counted = useMemo(() => {
    const finer = new Map(answer.data?.map((each) => [each.step, each.histogram]));
    return points.map((point) => ({ ...point, histogram: finer.get(point.step) ?? point.histogram }));
  }, [points, answer.data]);
  return { counted, answer, isOneStep: block && only !== undefined && saved.length > 1 };
}
