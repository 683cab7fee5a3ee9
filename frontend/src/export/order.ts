import { createContext } from "preact";
import { sortedBy } from "../lib/sort";

/** Puts what is made from a table's rows into the order in which the table shows them. */
export type Arrange = <T>(items: T[]) => T[];

export const asGiven: Arrange = (items) => items;

/** Where a table leaves its order for the card around it. */
export const ShownOrder = createContext<{ current: Arrange }>({ current: asGiven });

function nameOf(item: unknown): unknown {
  const { name, feature } = Object(item);
  return name ?? feature;
}

/** Items find their rows by name where they can, and else by position. */
export function arrangeAs<R>(given: R[], shown: R[]): Arrange {
  return (items) => {
    const byName = new Map(shown.map((row, i) => [nameOf(row), i]));
    if (byName.size === shown.length && items.every((item) => byName.has(nameOf(item))))
      return sortedBy(items, (item) => byName.get(nameOf(item)));
    if (items.length !== given.length) return items;
    const itemOf = new Map(given.map((row, i) => [row, items[i]]));
    return shown.flatMap((row) => itemOf.get(row) ?? []);
  };
}
