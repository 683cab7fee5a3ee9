import { group } from "d3-array";
import type { FeatureSeries, ImportanceSeries, Measurement } from "../api/types";
import { SERIES_COLOURS, seriesColour } from "../charts/colours";
import type { Line } from "../charts/LineChart";
import { matcher } from "../lib/search";
import { seriesAt, standingsAt } from "./standings";
import { listed } from "./wording";

const MOST_LINES = 30;
const LONGEST_NAME = 24;

/** Each feature's figure at each step, estimated or measured. */
export type Curves = Pick<ImportanceSeries, "steps" | "features">;

const MEASURED: Omit<FeatureSeries, "name" | "values"> = {
  ...{ errors: null, members: [], basis: "it was not measured there", trust: "high" },
  ...{ bases: [], trusts: [], directions: [] },
};

export function measuredCurves(
  measurements: Measurement[],
  figure: "output_shift" | "loss_increase",
): Curves {
  const tables = measurements.map(
    ({ features }) => new Map(features.map((each) => [each.name, each[figure]])),
  );
  const names = measurements.at(-1)?.features.map((feature) => feature.name) ?? [];
  return {
    steps: measurements.map((measurement) => measurement.step ?? 0),
    features: names.map((name) => {
      const values = tables.map((table) => table.get(name) ?? null);
      return { ...MEASURED, name, values };
    }),
  };
}

/** The features that match, most important at the last step first. */
export function leadingFeatures(curves: Curves, search: string): FeatureSeries[] {
  const matches = matcher(search);
  return standingsAt(curves, curves.steps.length - 1)
    .map((standing) => standing.series)
    .filter((series) => matches(series.name));
}

export const hasFigures = ({ values }: FeatureSeries) => values.some((value) => value !== null);

/** Sentences on the features that have no figure, at some steps or at all, and why. */
export function gapNotes(features: FeatureSeries[]): string[] {
  const gapped = features.filter(({ values }) => values.includes(null));
  const byReason = group(gapped, (series) => {
    const where = hasFigures(series) ? "where marked ×" : "at any step";
    return `${where}: ${seriesAt(series, series.values.indexOf(null)).basis}`;
  });
  return [...byReason].map(
    ([reason, own]) => `No figure for ${listed(own.map(({ name }) => name))} ${reason}.`,
  );
}

/** The first few features in colour, and some more in grey. One with no figure has no line. */
export function linesOf(
  steps: number[],
  features: FeatureSeries[],
  valuesOf = (series: FeatureSeries) => series.values,
): Line[] {
  return features
    .filter(hasFigures)
    .slice(0, MOST_LINES)
    .map((series, i) => ({
      name: series.name,
      colour: i < SERIES_COLOURS ? seriesColour(i) : null,
      points: valuesOf(series).map((value, at) => ({ step: steps[at] ?? 0, value })),
    }));
}

/** Every feature at every step, for export. */
export function curveRows(steps: number[], features: FeatureSeries[]) {
  return features.flatMap(({ name, values }) => values.map((value, i) => ({ name, step: steps[i], value })));
}

export function nameLengthOf(lines: Line[]): number {
  return Math.min(LONGEST_NAME, Math.max(0, ...lines.map((line) => (line.colour ? line.name.length : 0))));
}
