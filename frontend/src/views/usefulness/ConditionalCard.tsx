import type { Measurement } from "../../api/types";
import { sortedBy } from "../../lib/sort";
import { Verdict } from "../../ranking/Verdict";
import { Card } from "../../ui/Card";
import { FeatureLink } from "../../ui/Link";
import { Table } from "../../ui/Table";
import { measuredColumn, rangeOf } from "./columns";

/** What each column that the others say much about adds to them. */
export function ConditionalCard({ measurement: { features, loss } }: { measurement: Measurement }) {
  const found = features.flatMap(({ name, conditional }) => (conditional ? [{ name, ...conditional }] : []));
  if (found.length === 0) return null;
  const rows = sortedBy(found, (row) => row.loss_increase ?? row.output_shift, true);
  return (
    <Card
      title="What each adds, given the others"
      subtitle="Shuffled only among rows that are alike in the columns that it moves with"
      rows={() => rows.map((row) => ({ ...row, given: row.given.join(", ") }))}
    >
      <Table
        rows={rows}
        columns={[
          {
            title: "Feature",
            kind: "name",
            sortBy: (row) => row.name,
            cell: ({ name, given }) => (
              <>
                <FeatureLink name={name} />
                <small title={given.join(", ")}>given {given.join(", ")}</small>
              </>
            ),
          },
          loss !== null && {
            title: "Verdict",
            kind: "tag",
            sortBy: (row) => row.verdict,
            cell: (row) => <Verdict of={row} />,
          },
          loss !== null && measuredColumn("loss_increase", rangeOf("loss_increase", rows)),
          measuredColumn("output_shift", rangeOf("output_shift", rows)),
        ]}
      />
    </Card>
  );
}
