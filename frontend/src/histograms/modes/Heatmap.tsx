import * as Plot from "@observablehq/plot";
import { range } from "d3-array";
import { useCallback, useMemo } from "preact/hooks";
import { valueAxis, wholeAxis } from "../../charts/axes";
import { Chart, type Frame, type Pointer, type Probe } from "../../charts/Chart";
import { Raster, rasterUrl } from "../../charts/Raster";
import { Rule } from "../../charts/Rule";
import { contains, type Range, widthOf } from "../../lib/range";
import { nearestItem, stepRange } from "../../lib/steps";
import { binHolding, heightOf, type Layer, levelOf, type Stack } from "../layers";
import { BinMark } from "./BinMark";
import { binTip, type ModeProps, nonFiniteMarks, uprightMargins } from "./mode";

/** Of the picture, in pixels. The rows are finer than any bin, since each step may have bins of its own. */
const [COLUMNS, ROWS] = [400, 250];
/** A bin with a single value in it must still show. */
const FAINTEST = 0.08;

/** The steps, with half a column more at each end. */
function columnRange({ layers }: Stack, [first, last]: Range): Range {
  const half = layers.length > 1 ? (last - first) / (layers.length - 1) / 2 : 0;
  return [first - half, last + half];
}

function paint(stack: Stack, log: boolean): string {
  const steps = columnRange(stack, stack.steps);
  const own = columnRange(stack, stepRange(stack.layers.map((layer) => layer.step)));
  const shades = (layer: Layer) =>
    range(ROWS).map((row) => {
      const bin = binHolding(stack, layer, stack.range[1] - ((row + 0.5) / ROWS) * widthOf(stack.range));
      return bin?.count ? Math.max(heightOf(stack, levelOf(stack, bin), log), FAINTEST) : 0;
    });
  const shaded = stack.layers.map((layer) => ({ step: layer.step, shades: shades(layer) }));
  const columns = range(COLUMNS).map((i) => {
    const step = steps[0] + ((i + 0.5) / COLUMNS) * widthOf(steps);
    return contains(own, [step, step]) ? nearestItem(shaded, step) : undefined;
  });
  return rasterUrl(range(ROWS).map((row) => columns.map((column) => column?.shades[row] ?? 0)));
}

/** Steps across, values up, and stronger colour for more values. */
export function Heatmap({ label, stack, current, unit, log, height, onZoom }: ModeProps) {
  const picture = useMemo(() => paint(stack, log), [stack, log]);
  const draw = useCallback(
    (width: number): Plot.PlotOptions => ({
      ...uprightMargins(stack, height / 45),
      x: wholeAxis(columnRange(stack, stack.steps), width / 80),
      y: valueAxis(stack.range, height / 45),
      marks: [Plot.frame({ stroke: "var(--line)" }), nonFiniteMarks(stack, "x")],
    }),
    [stack, height],
  );
  const overlay = (frame: Frame) => (
    <>
      <Raster url={picture} frame={frame} />
      {current && <Rule frame={frame} at={current.step} kind="current" />}
    </>
  );
  const probe = (pointer: Pointer, frame: Frame): Probe | null => {
    const layer = nearestItem(stack.layers, frame.x.value(pointer.x));
    const bin = layer && binHolding(stack, layer, frame.y.value(pointer.y));
    if (!bin) return null;
    const marker = (
      <>
        <BinMark frame={frame} axis="y" bin={bin} />
        <Rule frame={frame} at={layer.step} kind="hover" />
      </>
    );
    return { ...binTip(unit, layer, bin), marker };
  };
  return <Chart {...{ label, height, draw, overlay, probe }} brush={{ axis: "y", onSelect: onZoom }} />;
}
