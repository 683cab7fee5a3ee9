import { sortedBy } from "../../lib/sort";
import type { Standing } from "../../ranking/standings";

/** One feature on two sides. A side that lacks it is undefined; one that cannot score it is null. */
export interface Difference {
  name: string;
  before: number | null | undefined;
  after: number | null | undefined;
  change: number | null;
  rankBefore: number | null;
  rankAfter: number | null;
}

/** Largest rise first and largest fall last, then the features that have no change to tell. */
export function differences(before: Standing[], after: Standing[], by: "share" | "value"): Difference[] {
  const [earlier, later] = [before, after].map((side) => new Map(side.map((each) => [each.name, each])));
  const names = new Set([...after, ...before].map(({ name }) => name));
  const rows = [...names].map((name) => {
    const [a, b] = [earlier?.get(name), later?.get(name)];
    const [from, to] = [a?.[by], b?.[by]];
    const change = from == null || to == null ? null : to - from;
    return { name, before: from, after: to, change, rankBefore: a?.rank ?? null, rankAfter: b?.rank ?? null };
  });
  return sortedBy(rows, (row) => row.change, true);
}
