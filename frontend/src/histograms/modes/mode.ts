import * as Plot from "@observablehq/plot";
import { labelWidth } from "../../charts/axes";
import { ALARM } from "../../charts/colours";
import type { TipContent } from "../../charts/Tip";
import { capitalized, formatCount } from "../../lib/format";
import type { Range } from "../../lib/range";
import { stepName } from "../../lib/steps";
import { type Bin, formatRange } from "../bins";
import type { Layer, Stack } from "../layers";

/** What each way of drawing histograms is given. */
export interface ModeProps {
  label: string;
  stack: Stack;
  /** The layer at the slider, if there is one that early. */
  current: Layer | undefined;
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

export function binTip(unit: string | null, layer: Layer, bin: Bin): TipContent {
  return {
    title: capitalized(stepName(unit, layer.step)),
    lines: [
      { name: "Range", value: formatRange(bin) },
      { name: "Count", value: formatCount(bin.count) },
      ...(layer.nonFinite ? [{ name: "NaN or infinite", value: formatCount(layer.nonFinite) }] : []),
    ],
  };
}
