import { type ComponentChildren, createContext } from "preact";
import { useContext } from "preact/hooks";
import type { ModelView } from "../api/types";
import { formatCount } from "../lib/format";
import type { Row } from "./table";

/** What a saved file must say for its figures to be understood later. A null leaves a fact out. */
export type Facts = Record<string, string | number | null>;

export const SharedFacts = createContext<Facts>({});

/** Adds facts to the exports of every card inside. */
export function WithFacts({ facts, children }: { facts: Facts; children: ComponentChildren }) {
  const outer = useContext(SharedFacts);
  return <SharedFacts.Provider value={{ ...outer, ...facts }}>{children}</SharedFacts.Provider>;
}

export function modelFacts(model: ModelView, step: number | undefined): Facts {
  return model.numbered
    ? { model: model.name, step: step ?? null, step_unit: model.step_unit }
    : { model: model.name };
}

const stated = (facts: Facts) => Object.entries(facts).filter(([, value]) => value !== null);

/**
 * The facts as further columns, the same in every row, so that the file is still a plain table.
 * A fact gives way to a column of its name, and rows that have steps of their own need no other.
 */
export function withFacts(rows: Row[], facts: Facts): Row[] {
  const taken = new Set(rows.flatMap(Object.keys));
  const columns = Object.fromEntries(
    stated(taken.has("step") ? { ...facts, step: null } : facts).map(([name, value]) => [
      taken.has(name) ? `context_${name}` : name,
      value,
    ]),
  );
  return rows.map((row) => ({ ...row, ...columns }));
}

/** The facts as phrases for a picture's caption. */
export function phrasesOf({ step, step_unit, ...others }: Facts): string[] {
  const phrases = stated(others).map(([name, value]) => `${name}: ${value}`);
  if (typeof step === "number") phrases.splice(1, 0, `${step_unit ?? "step"} ${formatCount(step)}`);
  return phrases;
}
