import { useEffect, useState } from "preact/hooks";
import { capitalized, formatCount } from "../lib/format";
import { clamp } from "../lib/range";
import { indexAt, stepName } from "../lib/steps";
import { place, update } from "../state/place";
import { IconButton } from "../ui/controls";

const PLAY_MS = 8000;
const FRAME_MS: [number, number] = [80, 700];
const ARROWS: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };

/** The last stop follows the newest step as training goes on. */
function goTo(steps: number[], index: number): void {
  const stop = clamp(index, [0, steps.length - 1]);
  update({ step: stop === steps.length - 1 ? null : (steps[stop] ?? null) });
}

function useArrowKeys(steps: number[]): void {
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      const move = ARROWS[event.key];
      const typing = (event.target as Element).matches("input:not([type=checkbox]), select, audio");
      if (!move || typing || event.altKey || event.metaKey || event.ctrlKey) return;
      event.preventDefault();
      goTo(steps, indexAt(steps, place.value.step) + move);
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [steps]);
}

/** The one slider that every view follows. `steps` ascend, and keep their identity between renders. */
export function StepSlider({ steps, unit }: { steps: number[]; unit: string }) {
  const [playing, setPlaying] = useState(false);
  const index = indexAt(steps, place.value.step);
  const last = steps.length - 1;
  useArrowKeys(steps);
  useEffect(() => {
    if (!playing) return;
    if (index === last) return setPlaying(false);
    const timer = setTimeout(() => goTo(steps, index + 1), clamp(PLAY_MS / steps.length, FRAME_MS));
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
        <b>{name}</b> <span class="muted">of {formatCount(steps[last])}</span>
      </p>
    </div>
  );
}
