import * as Plot from "@observablehq/plot";
import { quantile } from "d3-array";
import { useCallback, useMemo } from "preact/hooks";
import type { KernelMap } from "../../api/types";
import { textWidth, wholeAxis } from "../../charts/axes";
import { Chart, type Frame, type Pointer, type Probe } from "../../charts/Chart";

import { Raster, rasterUrl } from "../../charts/Raster";
import { formatNumber, formatRows, shortened } from "../../lib/format";
import { type Range, spanOf } from "../../lib/range";
import { destination, place } from "../../state/place";
import type { KernelLane } from "./lanes";

const [LANE_HEIGHT, ROW_HEIGHT] = [34, 8];
/** For the rows of a few wide lanes. */
const TALL_ENOUGH = 200;
const [BOX_WIDTH, BOX_HEIGHT] = [150, 22];
const [ARROW, RIBBON] = [28, 150];
const [TOP, BOTTOM] = [26, 36];
const NAME_LENGTH = 26;

interface Props {
  lanes: KernelLane[];
  /** Null while the values are not at hand; the lanes are drawn all the same. */
  kernel: KernelMap | null;
  units: number;
}

/** The weight that gets the full colour. A few larger ones must not wash out the rest. */
export function fullColourAt({ cells }: KernelMap): number {
  const sizes = cells.flat().flatMap((cell) => (cell ? [Math.abs(cell)] : []));
  return quantile(sizes, 0.96) ?? 1;
}

/** The cell that holds a row and a unit; a shrunk map has several of each to a cell. */
function cellAt({ cells, shape }: KernelMap, row: number, unit: number): number | null | undefined {
  const line = cells[Math.floor((row / shape[0]) * cells.length)];
  return line?.[Math.floor((unit / shape[1]) * line.length)];
}

function paint(kernel: KernelMap, [first, end]: Range): string {
  const full = fullColourAt(kernel);
  const perRow = kernel.cells.length / kernel.shape[0];
  const lines = kernel.cells.slice(Math.floor(first * perRow), Math.ceil(end * perRow));
  return rasterUrl(lines.map((line) => line.map((cell) => cell && cell / full)));
}

function LanePicture({ lane, y, left, frame }: { lane: KernelLane; y: number; left: number; frame: Frame }) {
  const [from, to] = [left + ARROW + BOX_WIDTH, frame.x.extent[0]];
  const [top, bottom] = [frame.y.pixel(lane.rows[0]) + 0.5, frame.y.pixel(lane.rows[1]) - 0.5];
  const [bend, middle, half] = [from + RIBBON / 2, from + (RIBBON * 3) / 4, BOX_HEIGHT / 2];
  const upper = `M${from},${y - half}H${bend}C${middle},${y - half} ${middle},${top} ${to},${top}`;
  const lower = `V${bottom}C${middle},${bottom} ${middle},${y + half} ${bend},${y + half}H${from}Z`;
  return (
    <g class={lane.part.table ? "lane tabled" : "lane"}>
      <text class="name" x={left - 6} y={y} dy="0.32em" text-anchor="end">
        {shortened(lane.feature, NAME_LENGTH)}
      </text>
      <path class="arrow" d={`M${left},${y}h${ARROW - 4}m-4,-3l4,3l-4,3`} />
      <path class="ribbon" d={upper + lower} />
      <rect x={left + ARROW} y={y - half} width={BOX_WIDTH} height={BOX_HEIGHT} rx={3} />
      <text class="name" x={left + ARROW + 8} y={y} dy="0.32em">
        {lane.encoding}
      </text>
      <text x={from + 8} y={y} dy="0.32em">
        {formatRows(lane.rows)}
      </text>
      <line
        x1={to}
        x2={frame.x.extent[1]}
        y1={bottom + 0.5}
        y2={bottom + 0.5}
        stroke="var(--border)"
        shape-rendering="crispEdges"
      />
    </g>
  );
}

/** Input columns, through their encodings, into their rows of a kernel's heat map. */
export function KernelDiagram({ lanes, kernel, units }: Props) {
  const [first, end] = spanOf(lanes.flatMap((lane) => lane.rows)) ?? [0, 1];
  const left =
    textWidth(Math.min(NAME_LENGTH, Math.max(10, ...lanes.map((lane) => lane.feature.length)))) * 1.1 + 12;
  const inner = Math.max(lanes.length * LANE_HEIGHT, Math.min((end - first) * ROW_HEIGHT, TALL_ENOUGH));
  const laneHeight = inner / lanes.length;
  const picture = useMemo(() => kernel && paint(kernel, [first, end]), [kernel, first, end]);
  const draw = useCallback(
    (width: number): Plot.PlotOptions => ({
      marginTop: TOP,
      marginBottom: BOTTOM,
      marginLeft: left + ARROW + BOX_WIDTH + RIBBON,
      marginRight: 12,
      x: { ...wholeAxis([0, units], width / 160), label: "unit", labelAnchor: "center" },
      y: { domain: [end, first], axis: null },
      marks: [Plot.frame({ stroke: "var(--line)" })],
    }),
    [left, units, first, end],
  );
  const overlay = (frame: Frame) => (
    <>
      <text x={left - 6} y={12} text-anchor="end">
        Column
      </text>
      <text x={left + ARROW} y={12}>
        Encoding
      </text>
      <text x={frame.x.extent[0]} y={12}>
        Kernel
      </text>
      {picture && <Raster url={picture} frame={frame} />}
      {lanes.map((lane, i) => (
        <LanePicture key={i} lane={lane} y={TOP + (i + 0.5) * laneHeight} left={left} frame={frame} />
      ))}
    </>
  );
  const probe = (pointer: Pointer, frame: Frame): Probe | null => {
    const [row, unit] = [Math.floor(frame.y.value(pointer.y)), Math.floor(frame.x.value(pointer.x))];
    const overKernel = unit >= 0;
    const lane = overKernel
      ? lanes.find(({ rows }) => rows[0] <= row && row < rows[1])
      : lanes[Math.floor((pointer.y - TOP) / laneHeight)];
    if (!lane) return null;
    const cell = kernel && overKernel ? cellAt(kernel, row, unit) : undefined;
    const weight = cell === null ? "not finite" : formatNumber(cell);
    return {
      title: lane.feature,
      lines: [
        { name: lane.encoding, value: formatRows(lane.rows) },
        ...(cell === undefined ? [] : [{ name: `Row ${row}, unit ${unit}`, value: weight }]),
      ],
      pick: () => {
        place.value = destination({ view: "feature", feature: lane.feature });
      },
    };
  };
  const label = `Columns and their kernel rows: ${lanes.map((lane) => `${lane.feature}, ${formatRows(lane.rows)}`).join("; ")}`;
  return <Chart label={label} height={inner + TOP + BOTTOM} draw={draw} overlay={overlay} probe={probe} />;
}
