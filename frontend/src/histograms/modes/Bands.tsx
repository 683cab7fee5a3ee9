import * as Plot from "@observablehq/plot";
import { useCallback } from "preact/hooks";
import { valueAxis, wholeAxis } from "../../charts/axes";
import { Chart, type Frame, type Pointer, type Probe } from "../../charts/Chart";
import { ESTIMATED } from "../../charts/colours";
import { Rule } from "../../charts/Rule";
import { capitalized, rangeFormat } from "../../lib/format";
import { clamp } from "../../lib/range";
import { nearestItem, stepName } from "../../lib/steps";
import { quantile } from "../bins";
import type { Layer } from "../layers";
import { type ModeProps, nonFiniteMarks, uprightMargins } from "./mode";

/** Each band runs from this percentile to its mirror image. */
const BANDS = [25, 10, 1];

/** The median and percentile bands over steps. */
export function Bands({ label, stack, current, unit, height, onZoom }: ModeProps) {
  const draw = useCallback(
    (width: number): Plot.PlotOptions => {
      const { steps } = stack;
      // A lone step is stretched across the chart.
      const layers = stack.layers.flatMap((layer, _, all) =>
        all.length > 1 ? [layer] : steps.map((step) => ({ ...layer, step })),
      );
      const percentile = (percent: number) => (layer: Layer) => {
        const value = quantile(layer.known, percent / 100);
        return value === null ? null : clamp(value, stack.range);
      };
      const band = (percent: number) =>
        Plot.areaY(layers, {
          x: "step",
          y1: percentile(percent),
          y2: percentile(100 - percent),
          fill: ESTIMATED,
          fillOpacity: 0.22,
        });
      return {
        ...uprightMargins(stack, height / 45),
        x: wholeAxis(steps, width / 80),
        y: { ...valueAxis(stack.range, height / 45), grid: true },
        marks: [
          BANDS.map(band),
          Plot.line(layers, { x: "step", y: percentile(50), stroke: "var(--accent)" }),
          nonFiniteMarks(stack, "x"),
        ],
      };
    },
    [stack, height],
  );
  const overlay = (frame: Frame) => current && <Rule frame={frame} at={current.step} kind="current" />;
  const probe = (pointer: Pointer, frame: Frame): Probe | null => {
    const layer = nearestItem(stack.layers, frame.x.value(pointer.x));
    if (!layer) return null;
    // A percentile is known only to lie somewhere in its bin.
    const write = (percent: number) => {
      const value = quantile(layer.known, percent / 100);
      return value === null ? "none" : rangeFormat(stack.range, 200)(value);
    };
    const bands = BANDS.map((percent) => ({
      name: `Middle ${100 - 2 * percent}%`,
      value: `≈ ${write(percent)} to ${write(100 - percent)}`,
    }));
    return {
      title: capitalized(stepName(unit, layer.step)),
      lines: [{ name: "Median", value: `≈ ${write(50)}` }, ...bands],
      marker: <Rule frame={frame} at={layer.step} kind="hover" />,
    };
  };
  return <Chart {...{ label, height, draw, overlay, probe }} brush={{ axis: "y", onSelect: onZoom }} />;
}
