import { sum } from "d3-array";
import { sortedBy } from "../lib/sort";
import type { Entry } from "../ranking/ties";

/** The features and groups that move the output, largest share first. A measurement outranks the estimate. */
export function reliances(entries: Entry[], isMeasured: boolean): Entry[] {
  const sizeOf = ({ measured, value }: Entry) => Math.abs((isMeasured ? measured?.output_shift : value) ?? 0);
  const moving = entries.filter((entry) => !entry.group && sizeOf(entry) > 0);
  const total = sum(moving, sizeOf);
  return sortedBy(moving, sizeOf, true).map((entry) => ({ ...entry, share: sizeOf(entry) / total }));
}
