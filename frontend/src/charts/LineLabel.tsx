import { TEXT } from "./colours";

/** A line's name, after a dash of its colour. */
export function LineLabel({ name, colour, x, y }: { name: string; colour: string; x: number; y: number }) {
  return (
    <g transform={`translate(${x},${y})`}>
      <rect y={-1.5} width={10} height={3} rx={1.5} fill={colour} />
      <text x={14} dy="0.32em" fill={TEXT}>
        {name}
      </text>
    </g>
  );
}
