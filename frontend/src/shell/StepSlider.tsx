import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { host, isVisible } from "../host/page";
import { capitalized } from "../lib/format";
import { clamp } from "../lib/range";
import { formatStep, indexAt, stepName } from "../lib/steps";
import { place, update } from "../state/place";
import { sliderStep } from "../state/steps";
import { IconButton } from "../ui/controls";

const PLAY_MS = 8000;
const FRAME_MS: [number, number] = [80, 700];
const ARROWS: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };
const USES_ARROWS = "input:not([type=checkbox]), textarea, select, audio, [role=combobox], [role=slider]";

/** The last stop follows the newest step as training goes on. */
function goTo(steps: number[], index: number): void {
  const stop = clamp(index, [0, steps.length - 1]);
  update({ step: stop === steps.length - 1 ? null : (steps[stop] ?? null) });
}

/** Listens on TensorBoard's page too, which has the focus until the user clicks in ours. */
function useArrowKeys(steps: number[]): void {
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      const move = ARROWS[event.key];
      if (!move || event.altKey || event.metaKey || event.ctrlKey || !isVisible()) return;
      if ((event.composedPath()[0] as Element).matches(USES_ARROWS)) return;
      event.preventDefault();
      goTo(steps, indexAt(steps, place.value.step) + move);
    };
    const pages = host ? [window, host] : [window];
    for (const page of pages) page.addEventListener("keydown", onKey);
    return () => {
      for (const page of pages) page.removeEventListener("keydown", onKey);
    };
  }, [steps]);
}

/** The one slider that every view follows. `steps` ascend, and keep their identity between renders. */
export function StepSlider({ steps, unit }: { steps: number[]; unit: string }) {
  const [playing, setPlaying] = useState(false);
  const index = indexAt(steps, place.value.step);
  const last = steps.length - 1;
  useArrowKeys(steps);
  useLayoutEffect(() => {
    sliderStep.value = steps[index] ?? null;
    return () => {
      sliderStep.value = null;
    };
  }, [steps[index]]);
  useEffect(() => {
    if (!playing) return;
    if (index === last) return setPlaying(false);
    const stride = Math.ceil((steps.length * FRAME_MS[0]) / PLAY_MS);
    const timer = setTimeout(() => goTo(steps, index + stride), clamp(PLAY_MS / steps.length, FRAME_MS));
    return () => clearTimeout(timer);
  }, [playing, index, last, steps]);
  const toggle = () => {
    if (index === last) goTo(steps, 0);
    setPlaying(!playing);
  };
  const name = capitalized(stepName(unit, steps[index] ?? 0));
  if (last === 0) return <p class="muted">{name} is the only one saved.</p>;
  return (
    <div class="stepper">
      <IconButton icon={playing ? "pause" : "play"} label={playing ? "Pause" : "Play"} onClick={toggle} />
      <input
        type="range"
        aria-label={capitalized(unit)}
        aria-valuetext={name}
        title="The ← and → keys move this from anywhere"
        min={0}
        max={last}
        value={index}
        style={{ "--filled": `${(100 * index) / last}%` }}
        onInput={(event) => goTo(steps, event.currentTarget.valueAsNumber)}
      />
      <p>
        <b>{name}</b> <span class="muted">of {formatStep(steps[last] ?? 0)}</span>
      </p>
    </div>
  );
}
