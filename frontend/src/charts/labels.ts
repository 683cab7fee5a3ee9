import type { Range } from "../lib/range";

/** Moves label positions apart until they are `gap` from each other, in order and within the bounds. */
export function spreadOut(positions: number[], gap: number, [top, bottom]: Range): number[] {
  const labels = positions.map((at) => ({ at }));
  const ordered = labels.toSorted((a, b) => a.at - b.at);
  let free = top;
  for (const label of ordered) {
    label.at = Math.max(label.at, free);
    free = label.at + gap;
  }
  free = bottom;
  for (const label of ordered.toReversed()) {
    label.at = Math.min(label.at, free);
    free = label.at - gap;
  }
  return labels.map((label) => label.at);
}
