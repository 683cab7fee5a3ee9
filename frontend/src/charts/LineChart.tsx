import * as Plot from "@observablehq/plot";
import { useCallback } from "preact/hooks";
import { capitalized, formatCount, formatNumber, shortened } from "../lib/format";
import { padded, type Range, spanOf } from "../lib/range";
import { sortedBy } from "../lib/sort";
import { nearestItem, stepName } from "../lib/steps";
import { logAxis, textWidth, valueAxis, wholeAxis } from "./axes";
import { Chart, type Frame, type Pointer, type Probe } from "./Chart";
import { ALARM, FAINT, MUTED } from "./colours";
import { LineLabel } from "./LineLabel";
import { spreadOut } from "./labels";
import { Rule } from "./Rule";

const MOST_DOTTED_POINTS = 40;
const MOST_EVEN_RANKS = 30;
const LABEL_GAP = 14;

export interface Line {
  name: string;
  /** Null for a line that only gives context: grey, with no label. */
  colour: string | null;
  /** A null value is a gap. */
  points: { step: number; value: number | null }[];
}

type Scale = "linear" | "from zero" | "log" | "rank";

interface Props {
  label: string;
  /** This and `restarts` must keep their identity between renders. */
  lines: Line[];
  restarts?: number[];
  unit: string;
  steps: Range;
  scale: Scale;
  height: number;
  /** Characters of each name to write at the end of its line. Equal values align stacked charts. */
  nameLength: number;
  current?: number;
  onPick?: (step: number) => void;
}

function yAxis(values: (number | null)[], scale: Scale, count: number): Plot.ScaleOptions {
  const [low, high] = spanOf(values) ?? [1, 1];
  if (scale === "rank") {
    // Among many ranks, the first few would be one line on an even axis.
    const axis =
      high > MOST_EVEN_RANKS
        ? logAxis([low * 0.8, high * 1.2], count)
        : wholeAxis([low - 0.5, high + 0.5], Math.min(10, count * 2));
    return { ...axis, reverse: true };
  }
  if (scale === "log") return logAxis([low / 1.1, high * 1.1], count);
  if (scale === "linear" || low < 0) return valueAxis(padded([low, high], 0.06), count);
  return valueAxis([0, high * 1.06 || 1], count);
}

function lineMarks({ colour, points }: Line, shown: (value: number | null) => number | null): Plot.Markish {
  const at = { x: "step", y: (point: Line["points"][number]) => shown(point.value), clip: false };
  if (colour === null) return Plot.line(points, { ...at, stroke: FAINT, strokeWidth: 1 });
  return [
    Plot.line(points, { ...at, stroke: colour, strokeWidth: 1.75 }),
    points.length <= MOST_DOTTED_POINTS ? Plot.dot(points, { ...at, fill: colour, r: 2.5 }) : null,
    Plot.text(
      points.filter((point) => point.value === null),
      { x: "step", frameAnchor: "bottom", text: () => "×", fill: ALARM },
    ),
  ];
}

function EndLabels({ lines, frame, length }: { lines: Line[]; frame: Frame; length: number }) {
  const ends = lines.map(({ points }) => {
    const pixel = frame.y.pixel(points.findLast((point) => point.value !== null)?.value ?? Number.NaN);
    return Number.isFinite(pixel) ? pixel : frame.y.extent[1];
  });
  const positions = spreadOut(ends, LABEL_GAP, frame.y.extent);
  return lines.map(({ name, colour }, i) => (
    <LineLabel
      key={name}
      name={shortened(name, length)}
      colour={colour ?? FAINT}
      x={frame.x.extent[1] + 10}
      y={positions[i] ?? 0}
    />
  ));
}

/** Values over steps, with each line named at its end. */
export function LineChart(props: Props) {
  const { label, lines, restarts, unit, steps, scale, height, nameLength, current, onPick } = props;
  const [first, last] = steps;
  const draw = useCallback(
    (width: number): Plot.PlotOptions => {
      const shown = (value: number | null) => (scale === "log" && (value ?? 0) <= 0 ? null : value);
      const values = lines.flatMap((line) => line.points.map((point) => shown(point.value)));
      const marginRight = nameLength ? textWidth(nameLength) + 30 : 16;
      return {
        marginTop: 10,
        marginBottom: 34,
        marginLeft: 56,
        marginRight,
        x: { ...wholeAxis([first, last], (width - marginRight) / 90), label: unit, labelAnchor: "center" },
        y: { ...yAxis(values, scale, height / 55), grid: true },
        marks: [
          Plot.ruleX(restarts ?? [], { stroke: MUTED, strokeDasharray: "2 3" }),
          Plot.textX(restarts ?? [], {
            text: () => "restart",
            frameAnchor: "top",
            textAnchor: "start",
            dx: 4,
          }),
          lines.toReversed().map((line) => lineMarks(line, shown)),
        ],
      };
    },
    [lines, restarts, unit, first, last, scale, height, nameLength],
  );

  const named = lines.filter((line) => line.colour !== null);
  const probe = (pointer: Pointer, frame: Frame): Probe | null => {
    const wanted = frame.x.value(pointer.x);
    const nearest = named.flatMap((line) => {
      const point = nearestItem(line.points, wanted);
      return point ? [{ line, ...point }] : [];
    });
    const step = sortedBy(nearest, (each) => Math.abs(each.step - wanted))[0]?.step;
    if (step === undefined) return null;
    const here = nearest.filter((each) => each.step === step);
    return {
      title: capitalized(stepName(unit, step)),
      lines: sortedBy(here, (each) => each.value, scale !== "rank").map(({ line, value }) => ({
        name: line.name,
        colour: line.colour ?? undefined,
        value:
          value === null ? "no finite value" : scale === "rank" ? formatCount(value) : formatNumber(value, 4),
      })),
      marker: <Rule frame={frame} at={step} kind="hover" />,
      pick: onPick && (() => onPick(step)),
    };
  };
  const overlay = (frame: Frame) => (
    <>
      {current !== undefined && <Rule frame={frame} at={current} kind="current" />}
      {nameLength > 0 && <EndLabels lines={named} frame={frame} length={nameLength} />}
    </>
  );
  return <Chart label={label} height={height} draw={draw} overlay={overlay} probe={probe} />;
}

export function lineRows(lines: Line[]) {
  return lines.flatMap(({ name, points }) => points.map((point) => ({ name, ...point })));
}
