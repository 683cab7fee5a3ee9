import { tickStep } from "d3-array";
import { useEffect, useId, useState } from "preact/hooks";
import type { Field } from "../../api/types";
import { clamp } from "../../lib/range";
import type { Value } from "../../state/place";
import { IconButton } from "../../ui/controls";
import { Draft } from "../../ui/Draft";
import { useCheckedEdit } from "./useCheckedEdit";
import { faultOf, parseValue, valueText } from "./values";

/** Up to this many choices make a menu. More make a text box with suggestions, as the list may be partial. */
const MOST_MENU_CHOICES = 30;
const SLIDER_STOPS = 200;
const UNNAMED = "a simulated value with no name";

interface Props {
  field: Field;
  value: Value;
  changed: boolean;
  /** True where the value is simulated and has no word. */
  unnamed: boolean;
  /** Undefined goes back to the row's own value. */
  onChange: (value: Value | undefined) => void;
}

function Slider({ field: { name, kind, low, high }, value, onChange }: Props) {
  if (low === null || high === null || low >= high) return null;
  const fine = tickStep(low, high, SLIDER_STOPS);
  const step = kind === "integer" ? Math.max(1, fine) : fine;
  const [min, max] = [Math.floor(low / step) * step, Math.ceil(high / step) * step];
  const at = typeof value === "number" ? clamp(value, [min, max]) : min;
  return (
    <input
      type="range"
      aria-label={`${name} slider`}
      min={min.toPrecision(12)}
      max={max.toPrecision(12)}
      step={step}
      value={at}
      style={{ "--filled": `${(100 * (at - min)) / (max - min)}%` }}
      onInput={(event) => onChange(event.currentTarget.valueAsNumber)}
    />
  );
}

function Entry({
  id,
  field,
  value,
  unnamed,
  onEdit,
}: Props & { id: string; onEdit: (text: string) => boolean }) {
  const { choices, kind, is_list } = field;
  const [isFree, setFree] = useState(false);
  useEffect(() => {
    if (isFree) document.getElementById(id)?.focus();
  }, [isFree, id]);
  if (kind === "choice" && !is_list && choices.length <= MOST_MENU_CHOICES && !isFree) {
    const texts = [...new Set([...choices, value].map(valueText))];
    const choose = ({ selectedIndex, value }: HTMLSelectElement) =>
      selectedIndex < texts.length ? onEdit(value) : setFree(true);
    return (
      <select id={id} value={valueText(value)} onChange={(event) => choose(event.currentTarget)}>
        {texts.map((text) => (
          <option key={text} value={text}>
            {text || (unnamed ? UNNAMED : "")}
          </option>
        ))}
        <option>Type another…</option>
      </select>
    );
  }
  return (
    <>
      <Draft
        id={id}
        list={`${id}-choices`}
        placeholder={unnamed ? UNNAMED : is_list ? "values, with commas between" : undefined}
        value={valueText(value)}
        onEdit={onEdit}
      />
      <datalist id={`${id}-choices`}>
        {choices.map((choice) => (
          <option key={choice} value={choice} />
        ))}
      </datalist>
    </>
  );
}

export function FieldInput(props: Props) {
  const { field, value, changed, onChange } = props;
  const id = useId();
  const { begin, edit, complaint } = useCheckedEdit(valueText(value), (text) => {
    const parsed = parseValue(field, text);
    if (parsed !== undefined) onChange(parsed);
    return parsed === undefined ? faultOf(field, text) : undefined;
  });
  const numeric = !field.is_list && (field.kind === "number" || field.kind === "integer");
  return (
    <div class={changed ? "field changed" : "field"}>
      <label for={id} title={field.name}>
        {field.name}
      </label>
      <div onFocusIn={begin}>
        <Entry {...props} id={id} onEdit={edit} />
        {numeric && <Slider {...props} />}
        {complaint}
      </div>
      {changed && (
        <IconButton icon="undo" label={`Reset ${field.name}`} onClick={() => onChange(undefined)} />
      )}
    </div>
  );
}
