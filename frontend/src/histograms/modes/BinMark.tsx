import type { Frame } from "../../charts/Chart";
import { clamp } from "../../lib/range";
import type { Bin } from "../bins";

/** Shades the range that a tip names, along the axis of the values. */
export function BinMark({ frame, axis, bin }: { frame: Frame; axis: keyof Frame; bin: Bin }) {
  const pixel = (value: number) => clamp(frame[axis].pixel(value), frame[axis].extent);
  const [x, y] =
    axis === "x"
      ? [[pixel(bin.low), pixel(bin.high)] as const, frame.y.extent]
      : [frame.x.extent, [pixel(bin.high), pixel(bin.low)] as const];
  return <rect class="selection" x={x[0]} y={y[0]} width={x[1] - x[0]} height={y[1] - y[0]} />;
}
