import { sum } from "d3-array";
import type { FeatureSeries, ImportanceSeries } from "../api/types";
import { sortedBy } from "../lib/sort";

/** One feature at one step. A feature with no value has no share and no rank. */
export interface Standing {
  name: string;
  value: number | null;
  error: number | null;
  share: number | null;
  rank: number | null;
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
      series,
    };
  });
}

/** A feature's rank at each step. */
export function ranksOf(feature: FeatureSeries, all: FeatureSeries[]): (number | null)[] {
  return feature.values.map((value, i) =>
    value === null ? null : 1 + sum(all, (other) => Number(Math.abs(other.values[i] ?? 0) > Math.abs(value))),
  );
}

/** The first index at which the values reach a share of the last; -1 if the last is missing or zero. */
export function firstReaching(values: (number | null)[], share: number): number {
  const last = values.at(-1);
  return last ? values.findIndex((value) => (value ?? 0) / last >= share) : -1;
}
