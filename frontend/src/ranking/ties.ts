import { sum } from "d3-array";
import type { ImportanceSeries, MeasuredFeature, Measurement } from "../api/types";
import { sortedBy } from "../lib/sort";
import { type Standing, standingsAt } from "./standings";

/** A line of the ranking: a feature, a group of tied features, or one of a group's members. */
export interface Entry extends Omit<Standing, "series"> {
  /** Missing for a group that only the data shows. */
  series?: Standing["series"];
  measured?: MeasuredFeature;
  members: string[];
  group?: string;
}

/** The methods whose figure is an output shift, so that a measured one can rank beside it. */
const SHIFTS = ["simulation", "measured"];

const keyOf = (members: string[]) => JSON.stringify([...members].sort());

/** The measured groups that are exactly a set of correlated columns, and no two of which overlap. */
export function tiedGroups({
  features,
  groups,
}: Pick<Measurement, "features" | "groups">): MeasuredFeature[] {
  const partners = new Map(features.map(({ name, correlated_with }) => [name, correlated_with]));
  const taken = new Set<string>();
  return sortedBy(groups, ({ columns }) => columns.length, false).filter(({ columns }) => {
    const isTied = columns.every((name) => {
      const own = partners.get(name) ?? [];
      return !taken.has(name) && own.length > 0 && own.every((other) => columns.includes(other));
    });
    if (isTied) for (const name of columns) taken.add(name);
    return isTied;
  });
}

/** Ranks a group in place of its members, which follow it. Data, where there is any, says what is tied. */
export function entriesAt(ranking: ImportanceSeries, index: number, measurement?: Measurement): Entry[] {
  const measured = new Map(measurement?.features.map((each) => [each.name, each]));
  const features: Entry[] = standingsAt(ranking, index).map((standing) => ({
    ...{ ...standing, members: [] },
    measured: measured.get(standing.name),
  }));
  const groups = groupsAt(ranking, index, measurement).filter((group) => sizeOf(group) !== null);
  if (groups.length === 0) return features;
  const grouped = new Set(groups.flatMap(({ members }) => members));
  const ranked = sortedBy([...groups, ...features.filter(({ name }) => !grouped.has(name))], sizeOf, true);
  const total = sum(ranked, sizeOf);
  return ranked.flatMap((entry, i) => {
    const size = sizeOf(entry);
    const members = features.filter(({ name }) => entry.members.includes(name));
    return [
      { ...entry, rank: size === null ? null : i + 1, share: size === null || !total ? null : size / total },
      ...members.map((member) => ({ ...member, rank: null, share: null, group: entry.name })),
    ];
  });
}

function sizeOf({ value, measured, members }: Entry): number | null {
  return members.length > 0 ? (measured?.output_shift ?? value) : value;
}

function groupsAt(ranking: ImportanceSeries, index: number, measurement?: Measurement): Entry[] {
  const estimated = standingsAt({ features: ranking.groups }, index).map((standing) => ({
    ...standing,
    members: standing.series.members,
  }));
  if (!measurement || !SHIFTS.includes(ranking.method.name)) return estimated;
  const isMeasured = ranking.method.name === "measured";
  return tiedGroups(measurement).map((group) => ({
    direction: null,
    value: isMeasured ? group.output_shift : null,
    error: isMeasured ? group.output_shift_error : null,
    ...estimated.find(({ members }) => keyOf(members) === keyOf(group.columns)),
    ...{ name: group.name, members: group.columns, measured: group, rank: null, share: null },
  }));
}
