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

/** The index from which the values stay within `tolerance` of the last; null if only the last does. */
export function settledFrom(values: (number | null)[], tolerance: number): number | null {
  const last = values.at(-1) ?? null;
  if (last === null) return null;
  const strays = (value: number | null) =>
    value === null || Math.abs(value - last) > tolerance * Math.abs(last);
  const index = values.findLastIndex(strays) + 1;
  return index < values.length - 1 ? index : null;
}
