export interface TipContent {
  title: string;
  lines: { name: string; value: string; colour?: string }[];
}

interface Props extends TipContent {
  x: number;
  y: number;
  /** Of the chart; the tip opens towards its middle. */
  width: number;
}

const GAP = 14;

export function Tip({ title, lines, x, y, width }: Props) {
  const side = x < width / 2 ? { left: `${x + GAP}px` } : { right: `${width - x + GAP}px` };
  return (
    <div class="tip" role="tooltip" style={{ top: `${y}px`, ...side }}>
      <strong>{title}</strong>
      {lines.map(({ name, value, colour }) => (
        <div key={name}>
          {colour && <i style={{ background: colour }} />}
          <span>{name}</span> <b>{value}</b>
        </div>
      ))}
    </div>
  );
}
