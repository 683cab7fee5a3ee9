import { formatNumber } from "../lib/format";
import { bind, place, update } from "../state/place";
import { Checkbox, Segments } from "../ui/controls";
import { MODE_OPTIONS } from "./modes";

/** The settings that every histogram on screen follows. */
export function HistogramControls({ tables }: { tables: boolean }) {
  const { mode } = place.value;
  return (
    <>
      <Segments label="Histogram mode" options={MODE_OPTIONS} {...bind("mode")} />
      <Checkbox label="Shared axis" {...bind("shared")} />
      <Checkbox label="Outliers" {...bind("outliers")} />
      {mode !== "bands" && <Checkbox label="Log counts" {...bind("log")} />}
      {tables && <Checkbox label="Trained rows only" {...bind("trained")} />}
      <ResetZoom />
    </>
  );
}

export function ResetZoom() {
  const { zoom } = place.value;
  return (
    zoom && (
      <button
        type="button"
        class="text-button"
        title={zoom.map((end) => formatNumber(end)).join(" to ")}
        onClick={() => update({ zoom: null })}
      >
        Reset zoom
      </button>
    )
  );
}
