import type { ComponentType } from "preact";
import type { Place } from "../../state/place";
import { Bands } from "./Bands";
import { Heatmap } from "./Heatmap";
import type { ModeProps } from "./mode";
import { Overlay } from "./Overlay";
import { Ridgeline } from "./Ridgeline";

interface Mode {
  name: string;
  Chart: ComponentType<ModeProps>;
  /** How to read it. */
  reading: string;
}

export const MODES: Record<Place["mode"], Mode> = {
  ridgeline: {
    name: "Ridgeline",
    Chart: Ridgeline,
    reading: "Values run across, with later steps in front.",
  },
  overlay: {
    name: "Overlay",
    Chart: Overlay,
    reading: "Values run across and counts up; earlier steps are fainter.",
  },
  heatmap: {
    name: "Heat map",
    Chart: Heatmap,
    reading: "Steps run across and values up; stronger colour means more values.",
  },
  bands: {
    name: "Bands",
    Chart: Bands,
    reading: "The median over steps, within the middle 50%, 80% and 98% of the values.",
  },
};

export const MODE_OPTIONS = Object.entries(MODES).map(
  ([mode, { name }]) => [mode as Place["mode"], name] as const,
);
