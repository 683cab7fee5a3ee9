import * as Plot from "@observablehq/plot";
import { pairs } from "d3-array";
import { useCallback } from "preact/hooks";
import { ticksAcross, valueAxis, wholeAxis } from "../../charts/axes";
import type { Frame, Pointer } from "../../charts/Chart";
import { ESTIMATED, SURFACE } from "../../charts/colours";
import { widthOf } from "../../lib/range";
import { nearestItem, thinned } from "../../lib/steps";
import { binHolding, heightOf, type Layer, levelOf, outline, type Stack } from "../layers";
import { MARGINS, type ModeProps, nonFiniteMarks } from "./mode";
import { CURVE, TracedChart } from "./TracedChart";

const MOST_RIDGES = 30;
/** A ridge's full height, as a share of the chart's. */
const RISE = 0.36;

const ridgesOf = (stack: Stack) => thinned(stack.layers, MOST_RIDGES);

/** The same height on the step axis, where a ridge rises towards earlier steps. */
const riseOf = (stack: Stack) => (widthOf(stack.steps) * RISE) / (1 - RISE);

function ridge(stack: Stack, layer: Layer, log: boolean): [value: number, step: number][] {
  const rise = riseOf(stack);
  return outline(stack, layer).map(([value, level]) => [
    value,
    layer.step - rise * heightOf(stack, level, log),
  ]);
}

/** A few ridges that are well apart are each labelled with their own step. */
function stepAxis({ layers, steps }: Stack, count: number): Plot.ScaleOptions {
  const own = layers.map((layer) => layer.step);
  const apart = pairs(own).every(([a, b]) => b - a >= widthOf(steps) / (count * 1.5));
  return { ...wholeAxis(steps, count), ...(apart && { ticks: own }) };
}

/** One ridge per step, the newest in front. */
export function Ridgeline(props: ModeProps) {
  const { stack, log, height } = props;
  const draw = useCallback(
    (width: number): Plot.PlotOptions => {
      const ridges = ridgesOf(stack);
      const points = ridges.flatMap((layer, order) =>
        ridge(stack, layer, log).map(([x, y]) => ({ x, y, order })),
      );
      const insetTop = (height - MARGINS.marginTop - MARGINS.marginBottom) * RISE;
      const fill = ({ order }: { order: number }) =>
        `color-mix(in srgb, ${ESTIMATED} ${Math.round(15 + (55 * order) / ridges.length)}%, ${SURFACE})`;
      return {
        ...MARGINS,
        x: valueAxis(stack.range, ticksAcross(stack.range, width)),
        y: { ...stepAxis(stack, height / 50), reverse: true, insetTop },
        color: { type: "identity" },
        marks: [
          Plot.line(points, {
            x: "x",
            y: "y",
            z: "order",
            curve: CURVE,
            fill,
            stroke: "var(--ridge)",
            strokeWidth: 0.75,
          }),
          nonFiniteMarks(stack, "y"),
        ],
      };
    },
    [stack, log, height],
  );
  const layerAt = (pointer: Pointer, frame: Frame) => {
    const [value, step, rise] = [frame.x.value(pointer.x), frame.y.value(pointer.y), riseOf(stack)];
    const crest = (layer: Layer) =>
      layer.step - rise * heightOf(stack, levelOf(stack, binHolding(stack, layer, value)), log);
    const ridges = ridgesOf(stack);
    const covering = ridges.findLast((each) => crest(each) <= step && step <= each.step);
    return covering ?? nearestItem(ridges, step);
  };
  const shapeOf = (layer: Layer) => ridge(stack, layer, log);
  return <TracedChart {...props} {...{ draw, shapeOf, layerAt }} />;
}
