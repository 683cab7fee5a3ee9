import type { ImportanceSeries, ModelView } from "../api/types";
import { bind, place, update } from "../state/place";
import { Select } from "../ui/controls";

export function OutputPicker({ outputs, overall }: { outputs: string[]; overall?: string }) {
  if (outputs.length < 2 && place.value.output === null) return null;
  const each = outputs.map((name, i) => [i, name] as const);
  const whole = overall || each.length === 0 ? [[null, overall ?? "Overall"] as const] : [];
  return <Select label="Output" options={[...whole, ...each]} {...bind("output")} />;
}

export function MethodPicker({ model, ranking }: { model: ModelView; ranking: ImportanceSeries | null }) {
  return (
    <>
      {model.methods.length > 1 && (
        <Select
          label="Method"
          options={model.methods.map(({ name, title }) => [name, title])}
          value={place.value.method}
          onChange={(method) => update({ method, output: null })}
        />
      )}
      {ranking && <OutputPicker outputs={ranking.outputs} overall="Overall" />}
    </>
  );
}
