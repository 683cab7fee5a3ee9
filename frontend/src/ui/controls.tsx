import { useId } from "preact/hooks";
import { Icon, type IconName } from "./Icon";

interface Control<T> {
  label: string;
  value: T;
  onChange: (value: T) => void;
}

export type Options<T> = readonly (readonly [value: T, name: string])[];

/** Options whose names are their values. */
export const plainOptions = (values: string[]): Options<string> => values.map((value) => [value, value]);

export function Select<T>({ label, value, options, onChange }: Control<T> & { options: Options<T> }) {
  const id = useId();
  const chosen = options.findIndex(([each]) => each === value);
  return (
    <div class="control">
      <label for={id}>{label}</label>
      <select
        id={id}
        value={Math.max(0, chosen)}
        onChange={(event) => onChange(options[event.currentTarget.selectedIndex]?.[0] as T)}
      >
        {options.map(([, name], i) => (
          <option key={i} value={i}>
            {name}
          </option>
        ))}
      </select>
    </div>
  );
}

export function Segments<T>({ label, value, options, onChange }: Control<T> & { options: Options<T> }) {
  return (
    <fieldset class="segments" aria-label={label}>
      {options.map(([each, name]) => (
        <button key={name} type="button" aria-pressed={each === value} onClick={() => onChange(each)}>
          {name}
        </button>
      ))}
    </fieldset>
  );
}

export function Checkbox({ label, value, onChange }: Control<boolean>) {
  return (
    <label class="control">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.currentTarget.checked)} />
      {label}
    </label>
  );
}

export function Search({ label, value, onChange }: Control<string>) {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      spellcheck={false}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
    />
  );
}

interface ButtonProps {
  icon: IconName;
  label: string;
  disabled?: boolean;
  onClick: () => void;
}

export function IconButton({ icon, label, ...rest }: ButtonProps) {
  return (
    <button type="button" class="icon-button" aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}
