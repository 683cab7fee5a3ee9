import type { PlotOptions } from "@observablehq/plot";
import { curveMonotoneX, line } from "d3-shape";
import { Chart, type Frame, type Pointer, type Probe } from "../../charts/Chart";
import { binHolding, type Layer } from "../layers";
import { BinMark } from "./BinMark";
import { binTip, type ModeProps } from "./mode";

/** Smooth, but never above or below the counts that it joins. */
export const CURVE = curveMonotoneX;

interface Props extends ModeProps {
  draw: (width: number) => PlotOptions;
  /** A layer's outline, in the units of the axes. */
  shapeOf: (layer: Layer) => [x: number, y: number][];
  layerAt: (pointer: Pointer, frame: Frame) => Layer | undefined;
  filled?: boolean;
}

/** A chart with values across, which traces the layer at the slider and the one under the pointer. */
export function TracedChart(props: Props) {
  const { label, stack, current, unit, height, onZoom, draw, shapeOf, layerAt, filled } = props;
  const path = (layer: Layer, frame: Frame) =>
    line().curve(CURVE)(shapeOf(layer).map(([x, y]) => [frame.x.pixel(x), frame.y.pixel(y)])) ?? "";
  const overlay = (frame: Frame) =>
    current && <path class={filled ? "trace filled" : "trace"} d={path(current, frame)} />;
  const probe = (pointer: Pointer, frame: Frame): Probe | null => {
    const layer = layerAt(pointer, frame);
    const bin = layer && binHolding(stack, layer, frame.x.value(pointer.x));
    if (!bin) return null;
    const marker = (
      <>
        <BinMark frame={frame} axis="x" bin={bin} />
        <path class="trace hover" d={path(layer, frame)} />
      </>
    );
    return { ...binTip(unit, layer, bin), marker };
  };
  return <Chart {...{ label, height, draw, overlay, probe }} brush={{ axis: "x", onSelect: onZoom }} />;
}
