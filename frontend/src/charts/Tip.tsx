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
const SMALL_CHART = 400;

export function Tip({ title, lines, x, y, width }: Props) {
  const side = x < width / 2 ? { left: `${x + GAP}px` } : { right: `${width - x + GAP}px` };
  // On a small chart it stands above, as it would hide what it describes.
  const height =
    width < SMALL_CHART ? { bottom: "calc(100% - 10px)" } : { top: `${y}px`, transform: "translateY(-50%)" };
  return (
    <div class="tip" role="tooltip" style={{ ...height, ...side }}>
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
