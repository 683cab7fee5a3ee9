import { useRoutes } from "../../api/hooks";
import type { Change, FeatureView, ModelView, Statistics } from "../../api/types";
import { blocksOf, variableName, weightsQuery } from "../../histograms/blocks";
import { HistogramControls } from "../../histograms/HistogramControls";
import { HistogramGrid } from "../../histograms/HistogramGrid";
import { capitalized, formatCount, formatNumber, formatShare } from "../../lib/format";
import { itemUntil } from "../../lib/steps";
import { atStep } from "../../ranking/wording";
import { place } from "../../state/place";
import { sliderStep } from "../../state/steps";
import { Card } from "../../ui/Card";
import { Table } from "../../ui/Table";

const precise = (value: number | null) => formatNumber(value, 4);
const formatChange = (change: Change | null) =>
  `${change?.approximate ? "≈ " : ""}${formatShare(change?.relative)}`;

const STATISTICS: [keyof Statistics, title: string, write: (value: number | null) => string][] = [
  ["count", "Values", formatCount],
  ["mean", "Mean", precise],
  ["std", "Std", precise],
  ["min", "Min", precise],
  ["max", "Max", precise],
  ["mean_abs", "Mean |w|", precise],
  ["l2", "L2 norm", precise],
  ["max_row_norm", "Longest row", precise],
  ["zero_share", "Zeros", formatShare],
  ["non_finite", "NaN or ∞", formatCount],
];

const CHANGES = [
  ["since_previous", "Since previous"],
  ["since_first", "Since first"],
] as const;

/** Histograms and statistics of each block of weights that the feature owns. */
export function WeightsSection({ model, feature }: { model: ModelView; feature: FeatureView }) {
  const { trained } = place.value;
  const step = sliderStep.value;
  const blocks = blocksOf(feature, trained);
  const answers = useRoutes(
    "weights",
    blocks.map((block) => weightsQuery(model.id, block)),
  );
  if (blocks.length === 0) return null;
  const rows = blocks.flatMap(({ description }, i) => {
    const point = itemUntil(answers[i]?.data?.points.filter((each) => each.statistics) ?? [], step);
    return point?.statistics ? [{ description, ...point, statistics: point.statistics }] : [];
  });
  const titles = blocks.map((owned) => ({
    title: capitalized(owned.description),
    subtitle: variableName(model, owned.block.variable),
    block: weightsQuery(model.id, owned),
  }));
  const exported = () =>
    rows.map(({ description, step, statistics, since_previous, since_first }) => ({
      ...{ weights: description, step, ...statistics },
      ...{ change_since_previous: since_previous?.relative, change_since_first: since_first?.relative },
    }));
  type Row = (typeof rows)[number];
  return (
    <>
      <div class="toolbar">
        <h2 class="section">Weights</h2>
        <span class="spacer" />
        <HistogramControls tables={blocks.some(({ role }) => role === "table")} />
      </div>
      <HistogramGrid titles={titles} answers={answers} unit={model.step_unit} numbered={model.numbered} />
      {rows.length > 0 && (
        <Card
          id="statistics"
          title="Statistics"
          subtitle={`${feature.name}${atStep(model, rows[0]?.step)}`}
          rows={exported}
        >
          <Table
            rows={rows}
            columns={[
              { title: "Weights", cell: (row) => <span class="wraps">{row.description}</span> },
              ...STATISTICS.map(([key, title, write]) => ({
                title,
                kind: "number" as const,
                cell: (row: Row) => write(row.statistics[key]),
              })),
              ...CHANGES.map(([key, title]) => ({
                title,
                hint: "Norm of the change since that checkpoint, over the norm at it.",
                kind: "number" as const,
                cell: (row: Row) => formatChange(row[key]),
              })),
            ]}
          />
        </Card>
      )}
    </>
  );
}
