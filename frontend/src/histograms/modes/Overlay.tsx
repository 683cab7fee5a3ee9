import * as Plot from "@observablehq/plot";
import { range } from "d3-array";
import { format } from "d3-format";
import { useCallback } from "preact/hooks";
import { ticksAcross, valueAxis, wholeAxis } from "../../charts/axes";
import type { Frame, Pointer } from "../../charts/Chart";
import { ESTIMATED } from "../../charts/colours";
import { sortedBy } from "../../lib/sort";
import { thinned } from "../../lib/steps";
import { binHolding, type Layer, levelOf, outline, type Stack } from "../layers";
import { MARGINS, type ModeProps } from "./mode";
import { CURVE, TracedChart } from "./TracedChart";

const MOST_LINES = 30;
const HEADROOM = 1.08;

const capped = (stack: Stack, count: number) => Math.min(count, stack.peak * HEADROOM);

function cappedOutline(stack: Stack, layer: Layer): [value: number, count: number][] {
  return outline(stack, layer).map(([value, count]) => [value, capped(stack, count)]);
}

function countAxis({ peak }: Stack, log: boolean, height: number): Plot.ScaleOptions {
  const axis = { ...wholeAxis([0, peak * HEADROOM], height / 50), tickFormat: format("~s"), grid: true };
  const powers = range(Math.floor(Math.log10(peak)) + 1).map((power) => 10 ** power);
  return log ? { ...axis, type: "symlog", ticks: [0, ...powers] } : axis;
}

/** All steps on one pair of axes, earlier ones fainter and the slider's filled. */
export function Overlay(props: ModeProps) {
  const { stack, current, log, height } = props;
  const draw = useCallback(
    (width: number): Plot.PlotOptions => {
      const layers = thinned(stack.layers, MOST_LINES);
      const points = layers.flatMap((layer, order) =>
        cappedOutline(stack, layer).map(([x, y]) => ({ x, y, order })),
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
  const layerAt = (pointer: Pointer, frame: Frame) => {
    const value = frame.x.value(pointer.x);
    const distance = (layer: Layer) =>
      Math.abs(frame.y.pixel(capped(stack, levelOf(stack, binHolding(stack, layer, value)))) - pointer.y);
    return sortedBy([...(current ? [current] : []), ...thinned(stack.layers, MOST_LINES)], distance)[0];
  };
  const shapeOf = (layer: Layer) => cappedOutline(stack, layer);
  return <TracedChart {...props} {...{ draw, shapeOf, layerAt }} filled />;
}
