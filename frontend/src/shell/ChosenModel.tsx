import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ModelEntry, ModelView } from "../api/types";
import { amend } from "../host/url";
import { HOME, place } from "../state/place";
import { Select } from "../ui/controls";
import { Link } from "../ui/Link";
import { Empty } from "../ui/messages";

const MOST_OFFERED = 8;

/**
 * The model that the address names. Where it names none, the one written last is put there, so that a link
 * keeps to it. Only such a default is replaced when it goes, as a run does once it has checkpoints.
 */
export function useChosenModel(models: ModelEntry[]): { entry?: ModelEntry; notes: string[] } {
  const wanted = place.value.model;
  const [assumed, setAssumed] = useState<{ entry: ModelEntry; before?: ModelEntry } | null>(null);
  const before = assumed?.entry.id === wanted ? assumed.entry : undefined;
  const entry = models.find(({ id }) => id === wanted) ?? (!wanted || before ? models[0] : undefined);
  useLayoutEffect(() => {
    if (!entry || entry.id === wanted) return;
    setAssumed({ entry, before });
    amend({ model: entry.id });
  }, [entry, wanted, before]);
  const gone = before && assumed?.before;
  return { entry, notes: gone?.checkpoints ? [`${gone.name} is gone, so this is ${entry?.name}.`] : [] };
}

/** A feature stays open across a switch of models only if the new one has it too. */
export function useCarriedFeature(model: ModelView | null): void {
  const last = useRef<{ model: string; feature: string } | null>(null);
  const { feature } = place.value;
  useLayoutEffect(() => {
    if (!model) return;
    const carried = last.current?.model !== model.id && last.current?.feature === feature;
    last.current = { model: model.id, feature };
    if (carried && !model.features.some(({ name }) => name === feature)) amend({ feature: "" });
  }, [model, feature]);
}

export function ModelPicker({ models, chosen }: { models: ModelEntry[]; chosen?: ModelEntry }) {
  if (models.length === 0) return null;
  if (chosen && models.length === 1) {
    return (
      <p class="control model-name">
        <span class="muted">Model</span> <b title={chosen.name}>{chosen.name}</b>
      </p>
    );
  }
  const choose = (model: string) => {
    const { view, method, mode, feature } = place.value;
    place.value = { ...HOME, view, method, mode, feature, model };
  };
  const options = models.map(({ id, name }) => [id, name] as const);
  return (
    <Select
      label="Model"
      options={chosen ? options : [["", "choose one"], ...options]}
      value={chosen?.id ?? ""}
      onChange={choose}
    />
  );
}

/** Stands in for the view where the address names a model that the logdir lacks. */
export function MissingModel({ models }: { models: ModelEntry[] }) {
  const fresh = { ...HOME, view: place.value.view };
  return (
    <Empty title={`This logdir has no model “${place.value.model}”`}>
      <p>Its files may have been deleted or renamed, or the link may be for another logdir.</p>
      {models.slice(0, MOST_OFFERED).map(({ id, name }) => (
        <p key={id}>
          <Link to={{ ...fresh, model: id }}>Open {name}</Link>
        </p>
      ))}
      {models.length === 0 && (
        <p>
          <Link to={fresh}>Show what the logdir holds</Link>
        </p>
      )}
    </Empty>
  );
}
