import * as Plot from "@observablehq/plot";
import { labelWidth } from "../../charts/axes";
import { ALARM } from "../../charts/colours";
import type { TipContent } from "../../charts/Tip";
import { capitalized, formatCount, rangeFormat } from "../../lib/format";
import type { Range } from "../../lib/range";
import { stepName } from "../../lib/steps";
import { binHolding, type Layer, type Stack } from "../layers";

/** What each way of drawing histograms is given. */
export interface ModeProps {
  label: string;
  stack: Stack;
  /** The layer at the slider. */
  current: Layer;
  unit: string | null;
  log: boolean;
  height: number;
  onZoom: (range: Range | null) => void;
}

export const MARGINS = { marginTop: 12, marginRight: 20, marginBottom: 22, marginLeft: 42 };

/** The margins of a chart whose values run upwards. */
export function uprightMargins({ range }: Stack, ticks: number) {
  return { ...MARGINS, marginLeft: Math.max(MARGINS.marginLeft, labelWidth(range, ticks)) };
}

/** A cross beside each step that holds a NaN or an infinity. */
export function nonFiniteMarks({ layers }: Stack, stepAxis: "x" | "y"): Plot.Markish {
  const beside: Plot.TextOptions =
    stepAxis === "x"
      ? { x: "step", frameAnchor: "top", dy: -12 }
      : { y: "step", frameAnchor: "right", dx: 12 };
  const broken = layers.filter((layer) => layer.nonFinite > 0);
  return Plot.text(broken, { ...beside, text: () => "×", fill: ALARM, fontSize: 14 });
}

export function binTip(unit: string | null, stack: Stack, layer: Layer, value: number): TipContent {
  const bin = binHolding(stack, layer, value);
  const write = rangeFormat(stack.range, layer.counts.length * 2);
  const count = Math.round(bin.count);
  // A count is a fraction where a stored bin straddles two of those drawn.
  const exact = Math.abs(count - bin.count) < 0.01;
  return {
    title: capitalized(stepName(unit, layer.step)),
    lines: [
      { name: "Range", value: `${write(bin.low)} to ${write(bin.high)}` },
      { name: "Count", value: `${exact ? "" : "≈ "}${formatCount(count)}` },
      ...(layer.nonFinite ? [{ name: "NaN or infinite", value: formatCount(layer.nonFinite) }] : []),
    ],
  };
}
