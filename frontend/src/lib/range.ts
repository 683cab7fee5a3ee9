export type Range = [low: number, high: number];

export const widthOf = ([low, high]: Range) => high - low;
export const clamp = (value: number, [low, high]: Range) => Math.min(high, Math.max(low, value));
export const contains = (outer: Range, inner: Range) => outer[0] <= inner[0] && inner[1] <= outer[1];

/** The smallest range that holds the values; null with none. */
export function spanOf(values: Iterable<number | null | undefined>): Range | null {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    low = Math.min(low, value ?? low);
    high = Math.max(high, value ?? high);
  }
  return low <= high ? [low, high] : null;
}

/** Adds a margin on both sides, and gives a single value some room so that it can be an axis. */
export function padded([low, high]: Range, share: number): Range {
  const size = Math.max(Math.abs(low), Math.abs(high));
  const margin = high - low > size * 1e-9 ? (high - low) * share : size / 10 || 1;
  return [low - margin, high + margin];
}

/** The range of a set of bars, which start from zero. */
export function barRange(values: (number | null | undefined)[]): Range {
  const range = spanOf([0, ...values]);
  return range && widthOf(range) > 0 ? range : [0, 1];
}

/** A bar's value, and the far end of its error. */
export function withError(value: number | null | undefined, error: number | null | undefined): number[] {
  return value == null ? [] : [value, value + Math.sign(value) * (error ?? 0)];
}
