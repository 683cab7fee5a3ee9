import { groups } from "d3-array";
import type { ModelView, PartView } from "../../api/types";
import { KIND_NAMES } from "../../lib/features";
import { formatCount, formatShape } from "../../lib/format";
import type { Range } from "../../lib/range";
import { sortedBy } from "../../lib/sort";

/** The way of one part of a feature into the network. */
export interface Lane {
  feature: string;
  part: PartView;
  /** What the column becomes, such as "embedding 16 × 4". */
  encoding: string;
}

export interface KernelLane extends Lane {
  rows: Range;
}

function lanesOf({ features, variables }: ModelView): Lane[] {
  const shapes = new Map(variables.map(({ key, shape }) => [key, formatShape(shape)]));
  return features.flatMap(({ name, parts }) =>
    parts.map((part) => {
      const counted = part.categories === null ? "" : formatCount(part.categories);
      const size = (part.table && !part.table.rows && shapes.get(part.table.variable)) || counted;
      return { feature: name, part, encoding: `${KIND_NAMES[part.kind]} ${size}`.trim() };
    }),
  );
}

/** Each first kernel with its lanes in row order, and the lanes that meet no known rows. */
export function mapOf(model: ModelView): { kernels: [string, KernelLane[]][]; loose: Lane[] } {
  const lanes = lanesOf(model);
  const placed = lanes.flatMap((lane) =>
    lane.part.kernel?.rows ? [{ ...lane, rows: lane.part.kernel.rows }] : [],
  );
  return {
    kernels: groups(
      sortedBy(placed, (lane) => lane.rows[0]),
      (lane) => lane.part.kernel?.variable ?? "",
    ),
    loose: lanes.filter((lane) => !lane.part.kernel?.rows),
  };
}
