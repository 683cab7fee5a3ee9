import * as Plot from "@observablehq/plot";
import { least, max, sum } from "d3-array";
import { useCallback } from "preact/hooks";
import type { EffectCurve } from "../../api/types";
import { ticksAcross, valueAxis } from "../../charts/axes";
import { Chart, type Frame, type Pointer, type Probe } from "../../charts/Chart";
import { ESTIMATED, FAINT, MEASURED, MUTED } from "../../charts/colours";
import { LineLabel } from "../../charts/LineLabel";
import { spreadOut } from "../../charts/labels";
import { Rule } from "../../charts/Rule";
import { formatNumber, formatShare, formatSigned } from "../../lib/format";
import { padded, type Range, spanOf, widthOf } from "../../lib/range";
import { stepName } from "../../lib/steps";
import { valueText } from "../whatif/values";

const LABEL_GAP = 14;
/** The share of the height that the rows' distribution takes. */
const RUG = 0.1;

export function pointsOf({ values, effects, low, high, shares }: EffectCurve) {
  return values.map((value, i) => ({
    value: Number(value),
    effect: effects[i] ?? null,
    low: low[i] ?? null,
    high: high[i] ?? null,
    share_of_rows: shares[i] ?? 0,
  }));
}

/** How densely the rows lie around each point. */
function densities(points: ReturnType<typeof pointsOf>) {
  // Where the points are all the values there are, those at the ends have a whole gap's rows in half of one.
  const isWhole = sum(points, (point) => point.share_of_rows) > 0.999;
  return points.map(({ value, share_of_rows }, i) => {
    const [from, to] = [i - 1, i + 1].map((j) => (value + (points[j]?.value ?? value)) / 2) as Range;
    const isHalf = isWhole && (i === 0 || i === points.length - 1);
    return { from, to, density: share_of_rows / ((to - from) * (isHalf ? 2 : 1) || 1) };
  });
}

/** The last curve has the colour of its rows' origin, and earlier ones fade. */
function colourAt(curves: EffectCurve[], i: number): string {
  const full = curves[i]?.source.origin === "data" ? MEASURED : ESTIMATED;
  return `color-mix(in srgb, ${full} ${100 * ((i + 1) / curves.length) ** 2}%, ${FAINT})`;
}

interface Props {
  /** One curve is drawn with its spread across rows; several, oldest first, as lines. */
  curves: EffectCurve[];
  unit: string;
  height: number;
}

export function EffectChart({ curves, unit, height }: Props) {
  const several = curves.length > 1;
  const feature = curves[0]?.feature ?? "";
  const draw = useCallback(
    (width: number): Plot.PlotOptions => {
      const all = curves.map(pointsOf);
      const shown = all
        .flat()
        .flatMap((point) => (several ? [point.effect] : [point.effect, point.low, point.high]));
      const across = padded(spanOf(all.flat().map((point) => point.value)) ?? [0, 0], 0.01);
      const [low, high] = padded(spanOf([0, ...shown]) ?? [0, 0], 0.05);
      const floor = low - RUG * widthOf([low, high]);
      const rug = densities(all[0] ?? []);
      const tallest = max(rug, (stretch) => stretch.density) || 1;
      const marginRight = several ? 96 : 16;
      return {
        marginTop: 10,
        marginBottom: 34,
        marginLeft: 48,
        marginRight,
        x: {
          ...valueAxis(across, ticksAcross(across, width - marginRight)),
          label: feature,
          labelAnchor: "center",
        },
        y: { ...valueAxis([floor, high], height / 55), grid: true },
        marks: [
          Plot.ruleY([0], { stroke: MUTED, strokeOpacity: 0.6 }),
          Plot.rect(rug, {
            x1: "from",
            x2: "to",
            y1: floor,
            y2: ({ density }) => floor + ((low - floor) * density) / tallest,
            fill: FAINT,
          }),
          curves.map((curve, i) => [
            several
              ? null
              : Plot.areaY(all[i], {
                  x: "value",
                  y1: "low",
                  y2: "high",
                  fill: colourAt(curves, i),
                  fillOpacity: 0.18,
                }),
            Plot.line(all[i], {
              x: "value",
              y: "effect",
              stroke: colourAt(curves, i),
              strokeWidth: 2,
              marker: curve.values.length < 8 ? "dot" : undefined,
            }),
          ]),
        ],
      };
    },
    [curves, several, feature, height],
  );
  const labels = (frame: Frame) => {
    const ends = curves.map(({ effects }) => frame.y.pixel(effects.at(-1) ?? 0));
    const positions = spreadOut(ends, LABEL_GAP, frame.y.extent);
    return curves.map((curve, i) => (
      <LineLabel
        key={curve.step}
        name={stepName(unit, curve.step ?? 0)}
        colour={colourAt(curves, i)}
        x={frame.x.extent[1] + 10}
        y={positions[i] ?? 0}
      />
    ));
  };
  const probe = (pointer: Pointer, frame: Frame): Probe | null => {
    const nearest = curves.map((curve) =>
      least(pointsOf(curve), ({ value }) => Math.abs(frame.x.pixel(value) - pointer.x)),
    );
    const [point] = nearest;
    if (!point) return null;
    const overTraining = curves.map((curve, i) => ({
      name: stepName(unit, curve.step ?? 0),
      colour: colourAt(curves, i),
      value: formatSigned(nearest[i]?.effect),
    }));
    const acrossRows = [
      { name: "Mean effect", value: formatSigned(point.effect) },
      { name: "Across rows", value: `${formatNumber(point.low)} to ${formatNumber(point.high)}` },
      { name: "Rows near this value", value: formatShare(point.share_of_rows) },
    ];
    return {
      title: `${feature} = ${valueText(point.value)}`,
      lines: several ? overTraining.toReversed() : acrossRows,
      marker: <Rule frame={frame} at={point.value} kind="hover" />,
    };
  };
  return (
    <Chart
      label={`The effect of ${feature} on the output`}
      height={height}
      draw={draw}
      overlay={several ? labels : undefined}
      probe={probe}
    />
  );
}
