import { useMemo } from "preact/hooks";
import type { FeatureSeries } from "../../api/types";
import { Sparkline } from "../../charts/Sparkline";
import { formatCount } from "../../lib/format";
import { indexAt } from "../../lib/steps";
import { firstReaching } from "../../ranking/standings";
import { place } from "../../state/place";
import { Card } from "../../ui/Card";
import { FeatureLink } from "../../ui/Link";
import { Table } from "../../ui/Table";

interface Props {
  unit: string;
  steps: number[];
  features: FeatureSeries[];
}

export function LearnedCard({ unit, steps, features }: Props) {
  const rows = useMemo(
    () =>
      features.map(({ name, values }) => ({
        name,
        values,
        half: steps[firstReaching(values, 0.5)],
        most: steps[firstReaching(values, 0.9)],
      })),
    [features, steps],
  );
  const current = indexAt(steps, place.value.step);
  return (
    <Card
      title="When it was learned"
      subtitle={`The first ${unit} at which importance reached 50% and 90% of its last value`}
      rows={() => rows.map(({ name, half, most }) => ({ feature: name, reached_50: half, reached_90: most }))}
    >
      <Table
        rows={rows}
        pageSize={20}
        columns={[
          {
            title: "Feature",
            kind: "name",
            cell: (row) => <FeatureLink name={row.name} />,
            sortBy: (row) => row.name,
          },
          {
            title: "Over time",
            cell: (row) => <Sparkline steps={steps} values={row.values} current={current} />,
          },
          { title: "50%", kind: "number", cell: (row) => formatCount(row.half), sortBy: (row) => row.half },
          { title: "90%", kind: "number", cell: (row) => formatCount(row.most), sortBy: (row) => row.most },
        ]}
      />
    </Card>
  );
}
