import * as Plot from "@observablehq/plot";
import { group, least } from "d3-array";
import { useCallback, useMemo } from "preact/hooks";
import type { Beeswarm } from "../../api/types";
import { textWidth, ticksAcross, valueAxis } from "../../charts/axes";
import { Chart, type Frame, type Pointer, type Probe } from "../../charts/Chart";
import { ESTIMATED, MUTED, NEGATIVE, TEXT } from "../../charts/colours";
import { formatCount, formatSigned, shortened } from "../../lib/format";
import { padded, spanOf, widthOf } from "../../lib/range";
import { valueText } from "../whatif/values";
import { offsets, ranks } from "./swarm";

const LINE_HEIGHT = 34;
const DOT = 4.5;
/** About how many dots fit side by side. */
const DOTS_ACROSS = 200;
const SHADES = 8;
const NAME_LENGTH = 22;
const REACH = 12;

const shade = (rank: number | null | undefined) =>
  rank == null
    ? MUTED
    : `color-mix(in oklab, ${ESTIMATED} ${(100 * Math.round(rank * SHADES)) / SHADES}%, ${NEGATIVE})`;

function layOut({ rows, features }: Beeswarm) {
  const across = padded(spanOf([0, ...features.flatMap((feature) => feature.contributions)]) ?? [0, 0], 0.02);
  const dots = features.flatMap(({ feature, values, contributions, is_number }, line) => {
    const known = [...contributions.entries()].filter(
      (entry): entry is [number, number] => entry[1] !== null,
    );
    const aside = offsets(
      known.map(([, x]) => x),
      widthOf(across) / DOTS_ACROSS,
    );
    const places = is_number ? ranks(values) : [];
    return known.map(([i, x], k) => ({
      ...{ feature, row: rows[i] ?? 0, value: values[i], colour: shade(places[i]) },
      ...{ x, y: line + 0.4 * (aside[k] ?? 0) },
    }));
  });
  return { across, dots };
}

interface Props {
  swarm: Beeswarm;
  onPick: (row: number, feature: string) => void;
}

/** A line for each feature, with a dot for each row at that feature's contribution. */
export function BeeswarmChart({ swarm, onPick }: Props) {
  const { across, dots } = useMemo(() => layOut(swarm), [swarm]);
  const draw = useCallback(
    (width: number): Plot.PlotOptions => {
      const names = swarm.features.map(({ feature }) => shortened(feature, width < 500 ? 12 : NAME_LENGTH));
      const marginLeft = textWidth(Math.max(...names.map((name) => name.length))) * 1.1 + 14;
      return {
        marginTop: 4,
        marginBottom: 34,
        marginLeft,
        x: {
          ...valueAxis(across, ticksAcross(across, width - marginLeft)),
          grid: true,
          label: "contribution",
          labelAnchor: "center",
        },
        y: { domain: [names.length - 0.5, -0.5], axis: null },
        marks: [
          Plot.ruleX([0], { stroke: MUTED }),
          Plot.text(names, {
            y: (_, i) => i,
            frameAnchor: "left",
            textAnchor: "end",
            dx: -8,
            fill: TEXT,
            fontSize: 12,
          }),
          // Thousands of dots are slow as elements, so those of one colour are the round ends of one path.
          [...group(dots, (dot) => dot.colour)].map(([colour, own]) =>
            Plot.line(
              own.flatMap((dot) => [dot, dot, { x: Number.NaN, y: Number.NaN }]),
              {
                x: "x",
                y: "y",
                stroke: colour,
                strokeWidth: DOT,
                strokeOpacity: 0.75,
                strokeLinecap: "round",
              },
            ),
          ),
        ],
      };
    },
    [swarm, across, dots],
  );
  const probe = (pointer: Pointer, { x, y }: Frame): Probe | null => {
    const distance = (dot: Pointer) => Math.hypot(x.pixel(dot.x) - pointer.x, y.pixel(dot.y) - pointer.y);
    const dot = least(dots, distance);
    if (!dot || distance(dot) > REACH) return null;
    const ring = ({ feature, ...at }: typeof dot) => (
      <circle
        key={feature}
        cx={x.pixel(at.x)}
        cy={y.pixel(at.y)}
        r={DOT}
        fill={at.colour}
        stroke={TEXT}
        stroke-width={1.5}
      />
    );
    return {
      title: `Row ${formatCount(dot.row + 1)}`,
      lines: [
        { name: dot.feature, value: valueText(dot.value) },
        { name: "Contribution", value: formatSigned(dot.x) },
      ],
      marker: dots.filter(({ row }) => row === dot.row).map(ring),
      pick: () => onPick(dot.row, dot.feature),
    };
  };
  const height = swarm.features.length * LINE_HEIGHT + 38;
  return <Chart label="Each feature's contribution in each row" height={height} draw={draw} probe={probe} />;
}
