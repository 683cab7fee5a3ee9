import * as Plot from "@observablehq/plot";
import type { Arrange } from "../export/order";
import { formatNumber, shortened } from "../lib/format";
import { barRange } from "../lib/range";
import { textWidth, valueAxis } from "./axes";
import { ESTIMATED, NEGATIVE, TEXT } from "./colours";

const MOST_BARS = 50;
const NAME_LENGTH = 40;

interface Item {
  name: string;
  value: number | null;
  error?: number | null;
}

/** The first bars of a table as a chart of their own, for a card to export in the table's order. */
export function barPicture(items: Item[], colour = ESTIMATED) {
  return (arrange: Arrange) => drawBars(arrange(items), colour);
}

function drawBars(items: Item[], colour: string): SVGSVGElement {
  const bars = items.slice(0, MOST_BARS).map(({ name, value, error }, y) => ({
    y,
    name: shortened(name, NAME_LENGTH),
    value,
    low: value === null ? null : value - (error ?? 0),
    high: value === null ? null : value + (error ?? 0),
  }));
  const label = { y: "y", fill: TEXT, textAnchor: "end" } as const;
  return Plot.plot({
    width: 720,
    height: bars.length * 22 + 50,
    marginLeft: textWidth(Math.max(0, ...bars.map((bar) => bar.name.length))) + 20,
    marginRight: 70,
    marginBottom: 40,
    x: {
      ...valueAxis(barRange(bars.flatMap((bar) => [bar.low, bar.high])), 6),
      grid: true,
      label: items.length > MOST_BARS ? `the first ${MOST_BARS} of ${items.length}` : null,
    },
    y: { type: "band", axis: null, padding: 0.3 },
    marks: [
      Plot.barX(bars, { x: "value", y: "y", fill: (bar) => (bar.value < 0 ? NEGATIVE : colour) }),
      Plot.ruleY(bars, { x1: "low", x2: "high", y: "y", stroke: TEXT }),
      Plot.text(bars, { ...label, text: "name", frameAnchor: "left", dx: -8 }),
      Plot.text(bars, { ...label, text: (bar) => formatNumber(bar.value), frameAnchor: "right", dx: 64 }),
    ],
  }) as unknown as SVGSVGElement;
}
