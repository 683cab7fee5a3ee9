import { bisectLeft, bisectRight } from "d3-array";
import type { Value } from "../../state/place";

/** Spreads dots across their line, in [-1, 1]: further where more of them share a stretch of `width`. */
export function offsets(positions: number[], width: number): number[] {
  const counts = new Map<number, number>();
  const layers = positions.map((position) => {
    const bin = Math.round(position / width);
    const before = counts.get(bin) ?? 0;
    counts.set(bin, before + 1);
    return Math.ceil(before / 2) * (before % 2 ? 1 : -1);
  });
  const widest = Math.max(4, ...layers.map(Math.abs));
  return layers.map((layer) => layer / widest);
}

/** Each number's place among the others, from 0 to 1, so that a few outliers take no colour from the rest. */
export function ranks(values: Value[]): (number | null)[] {
  const sorted = values.filter((value) => typeof value === "number").sort((a, b) => a - b);
  const rank = (value: number) => bisectLeft(sorted, value) + bisectRight(sorted, value);
  const [low, high] = [rank(sorted[0] ?? 0), rank(sorted.at(-1) ?? 0)];
  return values.map((value) =>
    typeof value === "number" && high > low ? (rank(value) - low) / (high - low) : null,
  );
}
