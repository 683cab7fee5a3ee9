import type { InputHTMLAttributes } from "preact";
import { useState } from "preact/hooks";

type Props = Pick<InputHTMLAttributes, "id" | "class" | "aria-label" | "placeholder" | "inputMode"> & {
  value: string;
  list?: string;
  /** Returns whether the text made sense. */
  onEdit: (text: string) => boolean;
};

/** A text box that leaves half-typed input such as "-0." alone while it has the focus. */
export function Draft({ value, onEdit, ...rest }: Props) {
  const [draft, setDraft] = useState<{ text: string; valid: boolean } | null>(null);
  return (
    <input
      {...rest}
      type="text"
      autocomplete="off"
      spellcheck={false}
      value={draft?.text ?? value}
      aria-invalid={draft?.valid === false}
      onInput={({ currentTarget: { value: text } }) => setDraft({ text, valid: onEdit(text) })}
      onBlur={() => setDraft(null)}
    />
  );
}
