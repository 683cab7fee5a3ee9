export type SortValue = string | number | null | undefined;

const names = new Intl.Collator("en", { numeric: true });

/** A stable sort in which missing values come last in both directions. */
export function sortedBy<T>(items: T[], valueIn: (item: T) => SortValue, descending = false): T[] {
  const compare = (a: SortValue, b: SortValue) => {
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    const order = typeof a === "number" && typeof b === "number" ? a - b : names.compare(`${a}`, `${b}`);
    return descending ? -order : order;
  };
  return items.toSorted((a, b) => compare(valueIn(a), valueIn(b)));
}
