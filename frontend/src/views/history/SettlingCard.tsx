import { useMemo } from "preact/hooks";
import type { FeatureSeries } from "../../api/types";
import { Sparkline } from "../../charts/Sparkline";
import { formatCount } from "../../lib/format";
import { indexAt } from "../../lib/steps";
import { settledFrom } from "../../ranking/standings";
import { place } from "../../state/place";
import { Card } from "../../ui/Card";
import { FeatureLink } from "../../ui/Link";
import { Table } from "../../ui/Table";

const TOLERANCE = 0.2;

interface Props {
  unit: string;
  steps: number[];
  features: FeatureSeries[];
}

export function SettlingCard({ unit, steps, features }: Props) {
  const rows = useMemo(
    () =>
      features.map(({ name, values }) => ({
        name,
        values,
        settled: steps[settledFrom(values, TOLERANCE) ?? -1],
      })),
    [features, steps],
  );
  const current = indexAt(steps, place.value.step);
  return (
    <Card
      title="When it was learned"
      subtitle={`The ${unit} from which importance stays within ${TOLERANCE * 100}% of its last value`}
      rows={() => rows.map(({ name, settled }) => ({ feature: name, settled_from: settled }))}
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
          {
            title: "Settled",
            kind: "number",
            sortBy: (row) => row.settled,
            cell: ({ settled }) =>
              settled === undefined ? <span class="muted">not yet</span> : formatCount(settled),
          },
        ]}
      />
    </Card>
  );
}
