import type { ModelView } from "../../api/types";
import { HistogramControls } from "../../histograms/HistogramControls";
import { MODES } from "../../histograms/modes";
import { capitalized } from "../../lib/format";
import { bind, type Place, place, update } from "../../state/place";
import { Checkbox, Search, Segments, Select } from "../../ui/controls";
import type { LogdirProps } from "../props";
import { hasOtherRuns } from "../summaries/tags";
import { RangeInput } from "./RangeInput";
import { FeatureHistograms, LoggedHistograms, VariableHistograms } from "./sources";

const ROLES = [
  ["", "all"],
  ["table", "tables"],
  ["kernel", "kernel rows"],
] as const;

function owns(model: ModelView | null, role: "table" | "kernel"): boolean {
  return model?.features.some(({ parts }) => parts.some((part) => part[role])) ?? false;
}

function sourcesOf(model: ModelView | null): Place["source"][] {
  const owned = owns(model, "table") || owns(model, "kernel");
  const present = { features: owned, variables: model?.variables.length, logged: true };
  return (["features", "variables", "logged"] as const).filter((source) => present[source]);
}

export function HistogramsView({ overview, model }: LogdirProps) {
  const sources = sourcesOf(model);
  const source = sources.find((each) => each === place.value.source) ?? sources[0] ?? "logged";
  const tables = source === "features" && owns(model, "table");
  return (
    <>
      <div class="toolbar">
        {sources.length > 1 && (
          <Segments
            label="Histograms of"
            options={sources.map((each) => [each, capitalized(each)] as const)}
            value={source}
            onChange={(chosen) => update({ source: chosen, search: "", zoom: null })}
          />
        )}
        <Search label={`Search ${source === "logged" ? "tags" : source}`} {...bind("search")} />
        {tables && owns(model, "kernel") && <Select label="Kind" options={ROLES} {...bind("kind")} />}
        {source === "logged" && hasOtherRuns(overview, model) && (
          <Checkbox label="All runs" {...bind("allRuns")} />
        )}
        <div class="controls spacer end">
          <RangeInput label={`${capitalized(model?.step_unit ?? "step")}s`} {...bind("span")} />
          <RangeInput label="Values" {...bind("zoom")} />
        </div>
      </div>
      <div class="toolbar">
        <HistogramControls tables={tables} />
        <p class="caption">{MODES[place.value.mode].reading} Drag to zoom.</p>
      </div>
      {model && source === "features" && <FeatureHistograms model={model} />}
      {model && source === "variables" && <VariableHistograms model={model} />}
      {source === "logged" && <LoggedHistograms model={model} />}
    </>
  );
}
