import { useMemo } from "preact/hooks";
import { barRange, widthOf } from "../lib/range";
import { stepRange } from "../lib/steps";

const [WIDTH, HEIGHT, INSET] = [80, 22, 3];

interface Props {
  steps: number[];
  values: (number | null)[];
  /** The index to mark. */
  current: number;
}

function trace(steps: number[], values: (number | null)[]) {
  const [across, up] = [stepRange(steps), barRange(values)];
  const points = values.map((value, i) => {
    if (value === null) return null;
    const x = INSET + (((steps[i] ?? 0) - across[0]) / widthOf(across)) * (WIDTH - 2 * INSET);
    const y = HEIGHT - INSET - ((value - up[0]) / widthOf(up)) * (HEIGHT - 2 * INSET);
    return { cx: x.toFixed(1), cy: y.toFixed(1) };
  });
  const moves = points.map((point, i) =>
    point ? `${points[i - 1] ? "L" : "M"}${point.cx},${point.cy}` : "",
  );
  return { points, path: moves.join("") };
}

export function Sparkline({ steps, values, current }: Props) {
  const { points, path } = useMemo(() => trace(steps, values), [steps, values]);
  return (
    <svg class="sparkline" width={WIDTH} height={HEIGHT} aria-hidden="true">
      <path d={path} />
      {points[current] && <circle {...points[current]} r={2.5} />}
    </svg>
  );
}
