import { useState } from "preact/hooks";
import type { Range } from "../../lib/range";
import { Draft } from "../../ui/Draft";

interface Props {
  label: string;
  value: Range | null;
  onChange: (range: Range | null) => void;
}

const END_NAMES = ["from", "to"];

/** Two boxes. The range holds once both are numbers in order, and is lifted while either is not. */
export function RangeInput({ label, value, onChange }: Props) {
  // What is typed is remembered only while it makes no range.
  const [unfinished, setUnfinished] = useState(["", ""]);
  const texts = value?.map((end) => String(Number(end.toPrecision(7)))) ?? unfinished;
  const edit = (end: number, text: string) => {
    const edited = texts.with(end, text);
    const [low = Number.NaN, high = Number.NaN] = edited.map((each) =>
      each.trim() ? Number(each) : Number.NaN,
    );
    const complete = Number.isFinite(high - low) && low <= high;
    setUnfinished(complete ? ["", ""] : edited);
    onChange(complete ? [low, high] : null);
    return !Number.isNaN(Number(text));
  };
  return (
    <div class="control">
      {label}
      {END_NAMES.map((name, end) => (
        <Draft
          key={name}
          class="short"
          aria-label={`${label} ${name}`}
          placeholder={name}
          value={texts[end] ?? ""}
          onEdit={(text) => edit(end, text)}
        />
      ))}
    </div>
  );
}
