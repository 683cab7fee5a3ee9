import type { Direction } from "./standings";

export const DIRECTION_HINT = "Which way the output moves as this number rises.";

const MARKS = {
  up: ["output rises", "M2 12 13 4M8 3.5l5.2.3-1 5"],
  down: ["output falls", "M2 4l11 8M8 12.5l5.2-.3-1-5"],
  mixed: ["goes both ways", "M1.5 10C4 1 6.5 4 8 8s4 7 6.5-2"],
} as const;

/** Which way the output moves as a number rises, as a small picture and in words. */
export function DirectionMark({ of }: { of: Direction }) {
  if (!of) return null;
  const [words, path] = MARKS[of];
  return (
    <span class={`direction ${of}`}>
      <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
        <path d={path} />
      </svg>
      {words}
    </span>
  );
}
