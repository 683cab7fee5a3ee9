import type * as Plot from "@observablehq/plot";
import { max } from "d3-array";
import { useCallback } from "preact/hooks";
import { textWidth } from "../../charts/axes";
import { Chart, type Frame, type Pointer, type Probe } from "../../charts/Chart";
import { ESTIMATED, NEGATIVE, TEXT } from "../../charts/colours";
import { formatNumber, shortened } from "../../lib/format";

const CELL_HEIGHT = 28;
const NAME_LENGTH = 16;
const TITLE_ROOM = 20;
/** Narrower cells hold no figure. */
const ROOM_FOR_TEXT = 32;

interface Axis {
  title?: string;
  names: string[];
}

interface Props {
  label: string;
  across: Axis;
  down: Axis;
  /** One row for each name of `down`. A null cell stays empty. */
  cells: (number | null)[][];
  /** The value that has no colour. */
  centre?: number;
  marked?: (row: number, column: number) => boolean;
  describe: (row: number, column: number) => Probe | null;
}

const roomFor = ({ names }: Axis) => textWidth(Math.min(NAME_LENGTH, max(names, (name) => name.length) ?? 0));
const cellText = (value: number) =>
  Math.abs(value) < 0.005
    ? "0"
    : Math.abs(value) < 1
      ? value.toFixed(2).replace("-", "−")
      : formatNumber(value, 2);

/** A small table of coloured figures with named rows and columns. */
export function HeatGrid({ label, across, down, cells, centre = 0, marked, describe }: Props) {
  const [columns, rows] = [across.names.length, down.names.length];
  const marginLeft = roomFor(down) + 12 + (down.title ? TITLE_ROOM : 0);
  const marginBottom = roomFor(across) * 0.7 + 20 + (across.title ? TITLE_ROOM : 0);
  const height = rows * CELL_HEIGHT + marginBottom + 4;
  const largest = max(cells.flat(), (cell) => (cell === null ? 0 : Math.abs(cell - centre))) || 1;
  // Two decimals would not show figures that are all small.
  const write = (value: number) => (largest < 0.1 ? formatNumber(value, 1) : cellText(value));
  const draw = useCallback(
    (): Plot.PlotOptions => ({
      marginTop: 4,
      marginRight: 4,
      marginLeft,
      marginBottom,
      x: { domain: [0, columns], axis: null },
      y: { domain: [rows, 0], axis: null },
    }),
    [marginLeft, marginBottom, columns, rows],
  );
  const box = ({ x, y }: Frame, row: number, column: number) => ({
    x: x.pixel(column) + 1,
    y: y.pixel(row) + 1,
    width: Math.max(0, x.pixel(1) - x.pixel(0) - 2),
    height: CELL_HEIGHT - 2,
    rx: 2,
  });
  const overlay = (frame: Frame) => {
    const { x, y } = frame;
    const hasText = x.pixel(1) - x.pixel(0) >= ROOM_FOR_TEXT;
    const middle = ([from, to]: [number, number]) => (from + to) / 2;
    return (
      <g text-anchor="middle">
        {cells.map((line, row) =>
          line.map(
            (cell, column) =>
              cell !== null && (
                <g key={`${row} ${column}`}>
                  <rect
                    {...box(frame, row, column)}
                    fill={cell < centre ? NEGATIVE : ESTIMATED}
                    fill-opacity={0.04 + (0.66 * Math.abs(cell - centre)) / largest}
                    stroke={marked?.(row, column) ? TEXT : undefined}
                  />
                  {hasText && (
                    <text x={x.pixel(column + 0.5)} y={y.pixel(row + 0.5)} dy="0.32em" fill={TEXT}>
                      {write(cell)}
                    </text>
                  )}
                </g>
              ),
          ),
        )}
        {down.names.map((name, row) => (
          <text key={row} x={x.extent[0] - 6} y={y.pixel(row + 0.5)} dy="0.32em" text-anchor="end">
            {shortened(name, NAME_LENGTH)}
          </text>
        ))}
        {across.names.map((name, column) => (
          <text
            key={column}
            transform={`translate(${x.pixel(column + 0.5) + 4},${y.extent[1] + 12}) rotate(-40)`}
            text-anchor="end"
          >
            {shortened(name, NAME_LENGTH)}
          </text>
        ))}
        <text x={middle(x.extent)} y={height - 4} fill={TEXT}>
          {across.title}
        </text>
        <text transform={`translate(10,${middle(y.extent)}) rotate(-90)`} fill={TEXT}>
          {down.title}
        </text>
      </g>
    );
  };
  const probe = (pointer: Pointer, frame: Frame): Probe | null => {
    const [row, column] = [Math.floor(frame.y.value(pointer.y)), Math.floor(frame.x.value(pointer.x))];
    const found = cells[row]?.[column] != null && describe(row, column);
    return found ? { ...found, marker: <rect {...box(frame, row, column)} class="trace hover" /> } : null;
  };
  return <Chart label={label} height={height} draw={draw} overlay={overlay} probe={probe} />;
}
