import { type ComponentChildren, Fragment } from "preact";
import { useState } from "preact/hooks";
import { capitalized } from "../lib/format";
import { formatStep, indexAt, stepName } from "../lib/steps";
import { sliderStep, useOfferSteps } from "../state/steps";

/**
 * The step that a card shows, where null is the newest. That is the slider's, which stops at `steps` too.
 * Steps that do not line up with the slider's get one of their own, which the card must draw.
 */
export function useCardStep(
  steps: number[],
  aligned: boolean,
): [step: number | null, slider: ComponentChildren] {
  const [own, setOwn] = useState<number | null>(null);
  useOfferSteps(aligned ? steps : null);
  if (aligned) return [sliderStep.value, null];
  const [index, last] = [indexAt(steps, own), steps.length - 1];
  const slider = last > 0 && (
    <input
      type="range"
      class="own-steps"
      aria-label="Logged step"
      aria-valuetext={stepName("step", steps[index] ?? 0)}
      max={last}
      value={index}
      style={{ "--filled": `${(100 * index) / last}%` }}
      onInput={(event) => setOwn(steps[event.currentTarget.valueAsNumber] ?? null)}
    />
  );
  return [own, slider];
}

interface Props {
  unit: string | null;
  /** The one that is shown, or none before the first. */
  point: { step: number; logged_step?: number } | undefined;
  first: number | undefined;
  /** The step that was asked for, or null while its value may still come. */
  wanted: number | null;
  facts?: (string | false | null | undefined)[];
}

/** Names the step that a card shows, and says so where the slider or TensorBoard names another. */
export function StepCaption({ unit, point, first, wanted, facts = [] }: Props) {
  const remarks =
    point &&
    [
      unit && wanted !== null && wanted !== point.step && `the last before ${stepName(unit, wanted)}`,
      (point.logged_step ?? point.step) !== point.step &&
        `TensorBoard's step ${formatStep(point.logged_step ?? 0)}`,
    ].filter(Boolean);
  const nothing = first === undefined ? "nothing logged yet" : `nothing until ${stepName(unit, first)}`;
  return (
    <p class="caption">
      <b>{capitalized(point ? stepName(unit, point.step) : nothing)}</b>
      {remarks?.length ? ` (${remarks.join("; ")})` : null}
      {facts.filter(Boolean).map((fact, i) => (
        <Fragment key={i}>
          {" "}
          · <span class="fact">{fact}</span>
        </Fragment>
      ))}
    </p>
  );
}
