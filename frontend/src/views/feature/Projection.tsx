import * as Plot from "@observablehq/plot";
import { least } from "d3-array";
import { useCallback } from "preact/hooks";
import type { ProjectedRow } from "../../api/types";
import { textWidth } from "../../charts/axes";
import { Chart, type Frame, type Pointer, type Probe } from "../../charts/Chart";
import { ESTIMATED, MUTED, TEXT } from "../../charts/colours";
import { formatShare, shortened } from "../../lib/format";
import { padded, spanOf } from "../../lib/range";
import { sortedBy } from "../../lib/sort";
import { place, update } from "../../state/place";
import { categoryName, isDoubtful } from "./categories";

const HEIGHT = 260;
const MOST_LABELS = 28;
const LINE_HEIGHT = 15;
const REACH = 24;

/** Names for the most frequent categories, as far as they fit without touching. */
function labelsFor(rows: ProjectedRow[], { x, y }: Frame) {
  const labels: { text: string; x: number; y: number; half: number }[] = [];
  for (const row of sortedBy(rows, ({ category }) => category.frequency, true)) {
    const text = shortened(categoryName(row.category), 16);
    const label = { text, x: x.pixel(row.x), y: y.pixel(row.y) - 7, half: textWidth(text.length) / 2 + 3 };
    const touches = (other: typeof label) =>
      Math.abs(other.x - label.x) < other.half + label.half && Math.abs(other.y - label.y) < LINE_HEIGHT;
    if (!labels.some(touches) && labels.push(label) === MOST_LABELS) break;
  }
  return labels;
}

/** Categories on the table's first two principal components. */
export function Projection({ rows }: { rows: ProjectedRow[] }) {
  const draw = useCallback((): Plot.PlotOptions => {
    const axis = (key: "x" | "y") => ({
      axis: null,
      domain: padded(spanOf(rows.map((row) => row[key])) ?? [0, 0], 0.1),
    });
    const dots = (doubtful: boolean, style: Plot.DotOptions) =>
      Plot.dot(
        rows.filter((row) => isDoubtful(row.category) === doubtful),
        { x: "x", y: "y", r: rows.length > 200 ? 2 : 3, ...style },
      );
    return {
      margin: 1,
      x: axis("x"),
      y: axis("y"),
      marks: [
        Plot.frame({ stroke: "var(--line)" }),
        dots(true, { stroke: MUTED, strokeWidth: 0.75, strokeOpacity: 0.6 }),
        dots(false, { fill: ESTIMATED, fillOpacity: 0.75 }),
      ],
    };
  }, [rows]);
  const ring = (row: ProjectedRow, { x, y }: Frame) => (
    <circle class="trace" cx={x.pixel(row.x)} cy={y.pixel(row.y)} r={6} />
  );
  const selected = rows.find(({ category }) => category.row === place.value.category);
  const overlay = (frame: Frame) => (
    <>
      {labelsFor(rows, frame).map(({ text, x, y }, i) => (
        <text key={i} x={x} y={y} class="halo" text-anchor="middle" fill={TEXT}>
          {text}
        </text>
      ))}
      {selected && ring(selected, frame)}
    </>
  );
  const probe = (pointer: Pointer, frame: Frame): Probe | null => {
    const distance = (row: ProjectedRow) =>
      Math.hypot(frame.x.pixel(row.x) - pointer.x, frame.y.pixel(row.y) - pointer.y);
    const row = least(rows, distance);
    if (!row || distance(row) > REACH) return null;
    const { frequency, state } = row.category;
    return {
      title: categoryName(row.category),
      lines: [
        { name: "Frequency", value: formatShare(frequency) },
        { name: "State", value: state },
      ],
      marker: ring(row, frame),
      pick: () => update({ category: row.category.row }),
    };
  };
  return (
    <Chart label="Projection of the categories" height={HEIGHT} draw={draw} overlay={overlay} probe={probe} />
  );
}
