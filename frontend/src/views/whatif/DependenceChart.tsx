import * as Plot from "@observablehq/plot";
import { least } from "d3-array";
import { useCallback, useMemo } from "preact/hooks";
import type { Dependence } from "../../api/types";
import { textWidth, ticksAcross, valueAxis, wholeAxis } from "../../charts/axes";
import { Chart, type Frame, type Pointer, type Probe } from "../../charts/Chart";
import { ESTIMATED, MEASURED } from "../../charts/colours";
import { LineLabel } from "../../charts/LineLabel";
import { Rule } from "../../charts/Rule";
import { formatNumber, shortened } from "../../lib/format";
import { padded, spanOf } from "../../lib/range";
import { sortedBy } from "../../lib/sort";
import type { Value } from "../../state/place";
import { valueText } from "./values";

const CURVES = [
  { key: "row", name: "This row", colour: ESTIMATED, symbol: "circle" },
  { key: "sample", name: "Mean of the sample", colour: MEASURED, symbol: "diamond" },
] as const;

interface Props {
  dependence: Dependence;
  /** The row's own value of the column. */
  value: Value | undefined;
  onPick: (value: Value) => void;
}

/** Numbers stand at their values; categories in a line, highest mean first. */
function pointsOf({ values, ordered, row, sample }: Dependence) {
  const points = values.map((value, i) => ({ value, row: row[i] ?? null, sample: sample[i] ?? null }));
  if (ordered) return points.map((point) => ({ ...point, x: Number(point.value) }));
  return sortedBy(points, (point) => point.sample, true).map((point, x) => ({ ...point, x }));
}

function categoryAxis(names: string[], width: number): Plot.ScaleOptions {
  const longest = Math.min(12, Math.max(...names.map((name) => name.length)));
  const every = Math.ceil((names.length * (textWidth(longest) + 8)) / width);
  return {
    ...wholeAxis([-0.5, names.length - 0.5], 1),
    ticks: [...names.keys()].filter((i) => i % every === 0),
    tickFormat: (i: number) => shortened(names[i] ?? "", 12),
  };
}

function Legend({ frame }: { frame: Frame }) {
  return CURVES.map(({ name, colour }, i) => (
    <LineLabel key={name} name={name} colour={colour} x={frame.x.extent[0] + i * 80} y={8} />
  ));
}

export function DependenceChart({ dependence, value, onPick }: Props) {
  const { column, ordered } = dependence;
  const points = useMemo(() => pointsOf(dependence), [dependence]);
  const draw = useCallback(
    (width: number): Plot.PlotOptions => {
      const across = padded(spanOf(points.map((point) => point.x)) ?? [0, 0], 0.01);
      const up = padded(spanOf(points.flatMap((point) => [point.row, point.sample])) ?? [0, 0], 0.08);
      const names = points.map((point) => valueText(point.value));
      const x = ordered ? valueAxis(across, ticksAcross(across, width)) : categoryAxis(names, width - 72);
      return {
        marginTop: 24,
        marginBottom: 34,
        marginLeft: 56,
        x: { ...x, label: column, labelAnchor: "center" },
        y: { ...valueAxis(up, 4), grid: true },
        marks: CURVES.toReversed().map(({ key, colour, symbol }) =>
          ordered
            ? Plot.line(points, {
                x: "x",
                y: key,
                stroke: colour,
                strokeWidth: key === "row" ? 2 : 4,
                strokeOpacity: key === "row" ? 1 : 0.6,
              })
            : Plot.dot(points, { x: "x", y: key, fill: colour, r: 3.5, symbol }),
        ),
      };
    },
    [points, ordered, column],
  );
  const own = ordered && typeof value === "number" ? value : points.find((point) => point.value === value)?.x;
  const overlay = (frame: Frame) => (
    <>
      <Legend frame={frame} />
      {own !== undefined && <Rule frame={frame} at={own} kind="current" />}
    </>
  );
  const probe = (pointer: Pointer, frame: Frame): Probe | null => {
    const point = least(points, ({ x }) => Math.abs(frame.x.pixel(x) - pointer.x));
    if (!point) return null;
    return {
      title: `${column} = ${valueText(point.value)}`,
      lines: CURVES.map(({ key, name, colour }) => ({ name, colour, value: formatNumber(point[key]) })),
      marker: <Rule frame={frame} at={point.x} kind="hover" />,
      pick: () => onPick(point.value),
    };
  };
  return (
    <Chart
      label={`The output as ${column} varies`}
      height={230}
      draw={draw}
      overlay={overlay}
      probe={probe}
    />
  );
}
