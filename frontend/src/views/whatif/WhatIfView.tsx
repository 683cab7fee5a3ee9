import { useLiveRoute } from "../../api/hooks";
import type { Form, ModelView, WhatIf } from "../../api/types";
import { Bar } from "../../charts/Bar";
import { barPicture } from "../../charts/barPicture";
import { WithFacts } from "../../export/facts";
import { formatNumber, shortened } from "../../lib/format";
import { barRange, withError } from "../../lib/range";
import { sortedBy } from "../../lib/sort";
import { atStep } from "../../ranking/wording";
import { bind, place, update } from "../../state/place";
import { Card } from "../../ui/Card";
import { plainOptions, Select } from "../../ui/controls";
import { FeatureLink, Link } from "../../ui/Link";
import { Loaded, Status } from "../../ui/Loaded";
import { Table } from "../../ui/Table";
import { Predicting } from "../Predicting";
import type { ModelProps } from "../props";
import { rawOutputOf, sourceFacts } from "../SourceNote";
import { DependenceChart } from "./DependenceChart";
import { PredictionCard } from "./PredictionCard";
import { RowForm } from "./RowForm";
import { valueText } from "./values";

const VALUE_LENGTH = 24;

interface Props {
  model: ModelView;
  form: Form;
  step: number;
}

function largestFirst({ contributions }: WhatIf) {
  const named = contributions.map(({ feature, ...figures }) => ({ name: feature, ...figures }));
  return sortedBy(named, ({ value }) => value && Math.abs(value), true);
}

function ContributionsCard({ answer, values }: { answer: WhatIf; values: Form["values"] }) {
  const rows = largestFirst(answer).map((row) => ({ ...row, input: valueText(values[row.name]) }));
  const range = barRange(rows.flatMap(({ value, error }) => withError(value, error)));
  return (
    <Card
      title="Contributions"
      subtitle={`How far each value moves this row's ${rawOutputOf(answer.output_names, answer.explained)} from the average row's, ${formatNumber(answer.baseline)}`}
      rows={() => rows}
      chart={() => barPicture(rows)}
    >
      <Table
        rows={rows}
        pageSize={15}
        columns={[
          { title: "Feature", kind: "name", cell: (row) => <FeatureLink name={row.name} /> },
          { title: "Value", cell: (row) => shortened(row.input, VALUE_LENGTH) },
          {
            title: "Contribution",
            kind: "bar",
            cell: (row) => <Bar value={row.value} error={row.error} range={range} />,
          },
        ]}
      />
    </Card>
  );
}

function DependenceCard({ model, form, step, column, of }: Props & { column: string; of: WhatIf }) {
  const output = of.explained;
  const { row, changes } = place.value;
  // The column's own change cannot alter its curves; leaving it out saves a request per slider move.
  const { [column]: _, ...others } = changes;
  const answer = useLiveRoute("dependence", { model: model.id, row, step, column, output, changes: others });
  const curves = answer.data;
  return (
    <Card
      id="dependence"
      title="Dependence"
      subtitle={`The ${rawOutputOf(of.output_names, output)} as ${curves?.column ?? column} varies`}
      controls={
        <Select
          label="Column"
          options={plainOptions(singleColumns(form))}
          {...bind("column")}
          value={column}
        />
      }
      rows={() =>
        curves?.values.map((value, i) => ({ value, row: curves.row[i], sample: curves.sample[i] })) ?? []
      }
      chart
    >
      <Loaded from={answer}>
        {(dependence) => (
          <DependenceChart
            dependence={dependence}
            value={{ ...form.values, ...changes }[dependence.column]}
            onPick={(value) => update({ column, changes: { ...changes, [dependence.column]: value } })}
          />
        )}
      </Loaded>
    </Card>
  );
}

/** The columns that can run through a range of values. */
const singleColumns = (form: Form) =>
  form.fields.filter((field) => !field.is_list).map((field) => field.name);

function Answers({ model, form, step }: Props) {
  const { row, changes, output, column: wanted } = place.value;
  const query = { model: model.id, row, step, output };
  const changed = Object.keys(changes).length > 0;
  const now = useLiveRoute("whatif", { ...query, changes: changed ? changes : null });
  const before = useLiveRoute("whatif", query).data;
  const columns = singleColumns(form);
  const strongest = before ? largestFirst(before).map(({ name }) => name) : [];
  const column = [wanted, ...strongest, ...columns].find((name) => columns.includes(name));
  const values = { ...form.values, ...changes };
  const inputs = Object.entries(values).map(([name, value]) => `${name}=${valueText(value)}`);
  const facts = { row: row + 1, inputs: inputs.join("; "), changed: Object.keys(changes).join("; ") || null };
  // An answer for other values must not stand beside the error.
  if (now.error) return <Status of={now} />;
  return (
    <Loaded from={now}>
      {(answer) => (
        <WithFacts facts={{ ...facts, ...sourceFacts(answer.source, answer.output_names[answer.explained]) }}>
          <div class="stack">
            <PredictionCard now={answer} before={changed ? before : null} when={atStep(model, step)} />
            {column !== undefined && <DependenceCard {...{ model, form, step, column }} of={answer} />}
            <ContributionsCard answer={answer} values={values} />
          </div>
        </WithFacts>
      )}
    </Loaded>
  );
}

function Explorer({ overview, model, step }: ModelProps & { step: number }) {
  const answer = useLiveRoute("form", { model: model.id, row: place.value.row });
  const wayBack = answer.error && place.value.row > 0;
  return (
    <>
      <Loaded from={answer}>
        {(form) => (
          <div class="split whatif">
            <RowForm form={form} simulated={!overview.has_data} />
            <Answers model={model} form={form} step={step} />
          </div>
        )}
      </Loaded>
      {wayBack && <Link to={{ row: 0, changes: {} }}>Go to the first row</Link>}
    </>
  );
}

export function WhatIfView(props: ModelProps) {
  return (
    <Predicting model={props.model} what="A prediction">
      {(step) => <Explorer {...props} step={step} />}
    </Predicting>
  );
}
