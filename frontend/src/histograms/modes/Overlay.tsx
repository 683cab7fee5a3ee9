import * as Plot from "@observablehq/plot";
import { range } from "d3-array";
import { format } from "d3-format";
import { useCallback } from "preact/hooks";
import { ticksAcross, valueAxis, wholeAxis } from "../../charts/axes";
import { Chart, type Frame, type Pointer, type Probe } from "../../charts/Chart";
import { ESTIMATED } from "../../charts/colours";
import { sortedBy } from "../../lib/sort";
import { thinned } from "../../lib/steps";
import { binHolding, type Layer, outline, type Stack } from "../layers";
import { binTip, CURVE, MARGINS, type ModeProps, pathThrough } from "./mode";

const MOST_LINES = 30;
const HEADROOM = 1.08;

const capped = (stack: Stack, count: number) => Math.min(count, stack.peak * HEADROOM);

function countAxis({ peak }: Stack, log: boolean, height: number): Plot.ScaleOptions {
  const axis = { ...wholeAxis([0, peak * HEADROOM], height / 50), tickFormat: format("~s"), grid: true };
  const powers = range(Math.floor(Math.log10(peak)) + 1).map((power) => 10 ** power);
  return log ? { ...axis, type: "symlog", ticks: [0, ...powers] } : axis;
}

/** All steps on one pair of axes, earlier ones fainter and the slider's filled. */
export function Overlay({ label, stack, current, unit, log, height, onZoom }: ModeProps) {
  const draw = useCallback(
    (width: number): Plot.PlotOptions => {
      const layers = thinned(stack.layers, MOST_LINES);
      const points = layers.flatMap((layer, order) =>
        outline(stack, layer).map(([x, count]) => ({ x, y: capped(stack, count), order })),
      );
      const strokeOpacity = ({ order }: { order: number }) => 0.3 + (0.5 * order) / layers.length;
      return {
        ...MARGINS,
        x: valueAxis(stack.range, ticksAcross(stack.range, width)),
        y: countAxis(stack, log, height),
        opacity: { type: "identity" },
        marks: [
          Plot.line(points, {
            x: "x",
            y: "y",
            z: "order",
            curve: CURVE,
            stroke: ESTIMATED,
            strokeWidth: 1,
            strokeOpacity,
          }),
        ],
      };
    },
    [stack, log, height],
  );
  const trace = (layer: Layer, { x, y }: Frame) =>
    pathThrough(
      outline(stack, layer).map(([value, count]) => [x.pixel(value), y.pixel(capped(stack, count))]),
    );

  const probe = (pointer: Pointer, frame: Frame): Probe => {
    const value = frame.x.value(pointer.x);
    const distance = (layer: Layer) =>
      Math.abs(frame.y.pixel(capped(stack, binHolding(stack, layer, value).count)) - pointer.y);
    const [layer = current] = sortedBy([current, ...thinned(stack.layers, MOST_LINES)], distance);
    return {
      ...binTip(unit, stack, layer, value),
      marker: <path class="trace hover" d={trace(layer, frame)} />,
    };
  };
  return (
    <Chart
      label={label}
      height={height}
      draw={draw}
      overlay={(frame) => <path class="trace filled" d={trace(current, frame)} />}
      probe={probe}
      brush={{ axis: "x", onSelect: onZoom }}
    />
  );
}
