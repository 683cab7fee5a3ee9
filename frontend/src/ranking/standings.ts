import { sum } from "d3-array";
import type { FeatureSeries, ImportanceSeries } from "../api/types";
import { sortedBy } from "../lib/sort";

export type Direction = FeatureSeries["directions"][number][1];

/** What holds at an index, given the indices at which it changes. */
const heldAt = <T>(changes: [number, T][], index: number) => changes.findLast(([from]) => from <= index)?.[1];

/** The series with the basis and the trust of one step in place of the newest's. */
export function seriesAt(series: FeatureSeries, index: number): FeatureSeries {
  return {
    ...series,
    basis: heldAt(series.bases, index) ?? series.basis,
    trust: heldAt(series.trusts, index) ?? series.trust,
  };
}

/** One feature at one step. A feature with no value has no share and no rank. */
export interface Standing {
  name: string;
  value: number | null;
  error: number | null;
  share: number | null;
  rank: number | null;
  direction: Direction;
  series: FeatureSeries;
}

/** Largest magnitude first. Equal values share a rank. */
export function standingsAt({ features }: Pick<ImportanceSeries, "features">, index: number): Standing[] {
  const sized = features.map((series) => {
    const value = series.values[index] ?? null;
    return { series, value, size: value === null ? null : Math.abs(value) };
  });
  const total = sum(sized, (each) => each.size);
  let rank = 0;
  return sortedBy(sized, (each) => each.size, true).map(({ series, value, size }, i, all) => {
    if (size !== all[i - 1]?.size) rank = i + 1;
    return {
      name: series.name,
      value,
      error: series.errors?.[index] ?? null,
      share: size === null || total === 0 ? null : size / total,
      rank: size === null ? null : rank,
      direction: heldAt(series.directions, index) ?? null,
      series: seriesAt(series, index),
    };
  });
}

/** A feature's rank at each step. */
export function ranksOf(feature: FeatureSeries, all: FeatureSeries[]): (number | null)[] {
  return feature.values.map((value, i) =>
    value === null ? null : 1 + sum(all, (other) => Number(Math.abs(other.values[i] ?? 0) > Math.abs(value))),
  );
}
