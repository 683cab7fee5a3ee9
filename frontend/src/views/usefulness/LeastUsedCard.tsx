import type { ImportanceSeries, ModelView } from "../../api/types";
import { formatCount, formatShare } from "../../lib/format";
import { indexAt } from "../../lib/steps";
import { Basis } from "../../ranking/MethodNote";
import { standingsAt } from "../../ranking/standings";
import { atStep, figureName } from "../../ranking/wording";
import { place } from "../../state/place";
import { Card } from "../../ui/Card";
import { FeatureLink } from "../../ui/Link";
import { Table } from "../../ui/Table";

/** What a checkpoint alone can offer: the bottom of the ranking, with what each feature costs. */
export function LeastUsedCard({ model, ranking }: { model: ModelView; ranking: ImportanceSeries }) {
  const index = indexAt(ranking.steps, place.value.step);
  const sizes = new Map(model.features.map(({ name, parameters }) => [name, parameters]));
  const rows = standingsAt(ranking, index)
    .filter(({ share }) => share !== null)
    .reverse();
  if (rows.length === 0) return null;
  return (
    <Card
      title="Least used"
      subtitle={`${figureName(model, ranking)}${atStep(model, ranking.steps[index])}. Retrain without a feature to confirm that it can go`}
      rows={() => rows.map(({ name, share }) => ({ feature: name, share, parameters: sizes.get(name) }))}
    >
      <Table
        rows={rows}
        pageSize={5}
        columns={[
          { title: "Feature", cell: ({ name }) => <FeatureLink name={name} /> },
          {
            title: "Rests on",
            cell: ({ series }) => (
              <span class="wraps">
                <Basis series={series} />
              </span>
            ),
          },
          { title: "Share of importance", kind: "number", cell: ({ share }) => formatShare(share) },
          { title: "Parameters", kind: "number", cell: ({ name }) => formatCount(sizes.get(name)) },
        ]}
      />
    </Card>
  );
}
