import type { Form } from "../../api/types";
import { formatCount } from "../../lib/format";
import { matcher } from "../../lib/search";
import { bind, place, update, type Value } from "../../state/place";
import { Card } from "../../ui/Card";
import { IconButton, Search } from "../../ui/controls";
import { Draft } from "../../ui/Draft";
import { Pager, usePage } from "../../ui/Pager";
import { FieldInput } from "./FieldInput";
import { useCheckedEdit } from "./useCheckedEdit";
import { valueText } from "./values";

const PAGE_SIZE = 20;

function RowPicker({ rows }: { rows: number }) {
  const { row } = place.value;
  const pick = (index: number) => update({ row: index, changes: {} });
  const { begin, edit, complaint } = useCheckedEdit(String(row + 1), (text) => {
    const number = Number(text.replaceAll(",", ""));
    const exists = Number.isInteger(number) && number >= 1 && number <= rows;
    if (exists) pick(number - 1);
    return exists ? undefined : `The rows run from 1 to ${formatCount(rows)}.`;
  });
  return (
    <div class="control" onFocusIn={begin}>
      <IconButton icon="previous" label="Previous row" disabled={row === 0} onClick={() => pick(row - 1)} />
      <Draft class="short" aria-label="Row" inputMode="numeric" value={String(row + 1)} onEdit={edit} />
      of {formatCount(rows)}
      <IconButton icon="next" label="Next row" disabled={row >= rows - 1} onClick={() => pick(row + 1)} />
      {complaint}
    </div>
  );
}

/** One row, with each of its values open to change. */
export function RowForm({ form, simulated }: { form: Form; simulated: boolean }) {
  const { row, changes, search } = place.value;
  const matches = matcher(search);
  const [fields, paging] = usePage(
    form.fields.filter(({ name }) => matches(name)),
    PAGE_SIZE,
  );
  const change = (name: string, value: Value | undefined) => {
    const { [name]: _, ...others } = changes;
    const restored = value === undefined || valueText(value) === valueText(form.values[name]);
    update({ changes: restored ? others : { ...others, [name]: value }, column: name });
  };
  const values = { ...form.values, ...changes };
  const made = row === 0 ? "A typical one" : "Simulated";
  const labelled = form.label === null ? undefined : `Its label is ${valueText(form.label)}`;
  return (
    <Card title="Row" subtitle={simulated ? made : labelled} controls={<RowPicker rows={form.rows} />}>
      {form.fields.length > PAGE_SIZE && <Search label="Search columns" {...bind("search")} />}
      {fields.map((field) => (
        <FieldInput
          key={field.name}
          field={field}
          value={values[field.name] ?? null}
          changed={Object.hasOwn(changes, field.name)}
          unnamed={form.unnamed.includes(field.name)}
          onChange={(value) => change(field.name, value)}
        />
      ))}
      <Pager {...paging} />
      {Object.keys(changes).length > 0 && (
        <button type="button" class="text-button" onClick={() => update({ changes: {} })}>
          Reset all
        </button>
      )}
    </Card>
  );
}
