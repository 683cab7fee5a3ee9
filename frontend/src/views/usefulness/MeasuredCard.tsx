import type { MeasuredFeature, Measurement } from "../../api/types";
import { Bar } from "../../charts/Bar";
import { barPicture } from "../../charts/barPicture";
import { MEASURED } from "../../charts/colours";
import { formatNumber, plural } from "../../lib/format";
import { DIRECTION_HINT, DirectionMark } from "../../ranking/DirectionMark";
import { Verdict } from "../../ranking/Verdict";
import { Card } from "../../ui/Card";
import { FeatureLink } from "../../ui/Link";
import { Table } from "../../ui/Table";
import { measuredColumn, rangeOf } from "./columns";

interface Props {
  title: string;
  subtitle: string;
  measurement: Measurement;
  /** The measurement's features, or its groups. */
  rows: MeasuredFeature[];
}

function Name({ row: { name, columns, correlated_with } }: { row: MeasuredFeature }) {
  const related = columns.length > 0 ? columns : correlated_with;
  const unsaid = related.some((column) => !name.includes(column));
  return (
    <>
      {columns.length > 0 ? name : <FeatureLink name={name} />}
      {(columns.length > 0 ? unsaid : related.length > 0) && (
        <small title={related.join(", ")}>
          {columns.length === 0 && "correlated with "}
          {related.join(", ")}
        </small>
      )}
    </>
  );
}

function isAdvised({ advice }: Measurement, { name, columns }: Pick<MeasuredFeature, "name" | "columns">) {
  return (columns.length > 0 ? columns : [name]).every((column) => advice?.features.includes(column));
}

export function MeasuredCard({ title, subtitle, measurement, rows }: Props) {
  const all = [...measurement.features, ...measurement.groups];
  const losses = rangeOf(
    "loss_increase",
    all,
    all.map((row) => row.train_loss_increase),
  );
  const labelled = measurement.loss !== null;
  const figure = labelled ? "loss_increase" : "output_shift";
  const bars = () =>
    rows.map((row) => ({ name: row.name, value: row[figure], error: row[`${figure}_error`] }));
  const exported = () =>
    rows.map(({ conditional, ...row }) => ({
      ...row,
      advice: isAdvised(measurement, row) ? "drop" : "",
      columns: row.columns.join(", "),
      correlated_with: row.correlated_with.join(", "),
    }));
  return (
    <Card title={title} subtitle={subtitle} rows={exported} chart={() => barPicture(bars(), MEASURED)}>
      <Table
        rows={rows}
        columns={[
          { title: "Feature", kind: "name", cell: (row) => <Name row={row} />, sortBy: (row) => row.name },
          labelled && {
            title: "Verdict",
            kind: "tag",
            cell: (row) => (
              <>
                <Verdict of={row} />
                {isAdvised(measurement, row) && <small>could be dropped</small>}
                {row.rows_needed && <small>needs about {plural(row.rows_needed, "row")}</small>}
              </>
            ),
            sortBy: (row) => row.verdict,
          },
          labelled && measuredColumn("loss_increase", losses),
          labelled && {
            title: "Noise floor",
            hint: "A loss increase below this could be chance.",
            kind: "number",
            cell: (row) => formatNumber(row.noise_floor, 2),
          },
          rows.some((row) => row.harm_bound !== null && row.verdict !== "useful") && {
            title: "Harm at most",
            hint: "An upper bound on what going without it adds to the loss. Under the tolerance, it is harmless.",
            kind: "number",
            sortBy: (row) => row.harm_bound,
            cell: (row) => row.verdict !== "useful" && formatNumber(row.harm_bound, 2),
          },
          all.some((row) => row.train_loss_increase !== null) && {
            title: "On training rows",
            hint: "The loss increase on training rows. Far above the other, it marks a memorised feature.",
            kind: "bar",
            sortBy: (row) => row.train_loss_increase,
            cell: (row) => <Bar value={row.train_loss_increase} range={losses} tone="faint" />,
          },
          measuredColumn("output_shift", rangeOf("output_shift", all)),
          rows.some((row) => row.direction) && {
            title: "As it rises",
            hint: DIRECTION_HINT,
            cell: (row) => <DirectionMark of={row.direction} />,
            sortBy: (row) => row.direction,
          },
        ]}
      />
    </Card>
  );
}
