import type { MeasuredFeature } from "../../api/types";
import { Bar } from "../../charts/Bar";
import { barRange, type Range, withError } from "../../lib/range";
import type { Column } from "../../ui/Table";

const FIGURES = {
  loss_increase: {
    title: "Loss increase",
    hint: "How much worse the model does on these rows when the feature is shuffled.",
  },
  output_shift: {
    title: "Output shift",
    hint: "How far the raw output moves (root mean square), whether or not that helps.",
  },
};

type Figure = keyof typeof FIGURES;
type Measured = Pick<MeasuredFeature, Figure | `${Figure}_error`>;

/** The axis that holds a figure of all these rows with its error, and any other values. */
export function rangeOf(figure: Figure, rows: Measured[], others: (number | null)[] = []) {
  return barRange([...rows.flatMap((row) => withError(row[figure], row[`${figure}_error`])), ...others]);
}

export function measuredColumn(figure: Figure, range: Range): Column<Measured> {
  return {
    ...FIGURES[figure],
    kind: "bar",
    sortBy: (row) => row[figure],
    cell: (row) => <Bar value={row[figure]} error={row[`${figure}_error`]} range={range} tone="measured" />,
  };
}
