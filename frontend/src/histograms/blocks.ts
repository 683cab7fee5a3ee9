import type { Answer } from "../api/cache";
import type { Query } from "../api/client";
import type {
  Block,
  FeatureView,
  ModelView,
  PartView,
  SummarySeries,
  WeightsPoint,
  WeightsSeries,
} from "../api/types";
import { KIND_NAMES } from "../lib/features";
import { formatCount, formatRows, plural } from "../lib/format";

/** Weights that a feature owns: one of its tables, or its rows of a kernel. */
interface OwnedBlock {
  feature: string;
  role: "table" | "kernel";
  block: Block;
  /** Whether this is only the rows that training looked up. */
  trained: boolean;
  description: string;
}

function describeTable({ rows_seen: seen, categories }: PartView, trainedOnly: boolean): string {
  if (seen === null) return trainedOnly ? "table, all rows (which were trained is unknown)" : "table";
  if (trainedOnly) return `table, ${plural(seen, "trained row")}`;
  // The histogram is then mostly of initial values, which the reader should know.
  const mostlyIdle = categories !== null && seen < categories / 2;
  return mostlyIdle ? `table, only ${formatCount(seen)} of ${formatCount(categories)} rows trained` : "table";
}

export function blocksOf(feature: FeatureView, trainedOnly: boolean): OwnedBlock[] {
  return feature.parts.flatMap((part) =>
    (["table", "kernel"] as const).flatMap((role) => {
      const block = part[role];
      // A linear model's weights are both, and show once: as a table where rows are categories.
      const isBoth = part.table?.variable === part.kernel?.variable;
      if (!block || (isBoth && role === (part.categories === null ? "table" : "kernel"))) return [];
      const trained = trainedOnly && role === "table" && part.rows_seen !== null;

      const what =
        role === "table"
          ? describeTable(part, trainedOnly)
          : `kernel ${block.rows ? formatRows(block.rows) : "rows"}`;
      return [
        { feature: feature.name, role, block, trained, description: `${KIND_NAMES[part.kind]} · ${what}` },
      ];
    }),
  );
}

/** What the model's author calls the variable with this key. */
export function variableName({ variables }: ModelView, key: string): string {
  return variables.find((variable) => variable.key === key)?.name ?? key;
}

export function weightsQuery(model: string, { block, trained }: OwnedBlock): Query<"weights"> {
  return { model, ...block, trained };
}

/** Histograms over steps, from checkpoints or as they were logged. */
export interface Series extends WeightsSeries {
  points: (WeightsPoint & { logged_step?: number })[];
  /** All that were logged, of which the points may be a sample. */
  steps?: number[];
}

/** A logged histogram, in the form of one from checkpoints. */
export function asWeights(answer: Answer<SummarySeries>): Answer<Series> {
  const unknown = { non_finite: 0, statistics: null, since_previous: null, since_first: null };
  const data = answer.data && {
    ...answer.data,
    points: answer.data.points.flatMap(({ step, logged_step, histogram }) =>
      histogram ? [{ step, logged_step, histogram, ...unknown }] : [],
    ),
  };
  return { ...answer, data };
}
