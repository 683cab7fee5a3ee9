import type { ComponentChildren, ComponentType } from "preact";
import type { View } from "../state/place";
import { CompareView } from "../views/compare/CompareView";
import { ExplainView } from "../views/explain/ExplainView";
import { FeaturePage } from "../views/feature/FeaturePage";
import { HistogramsView } from "../views/histograms/HistogramsView";
import { HistoryView } from "../views/history/HistoryView";
import { InteractionsView } from "../views/interactions/InteractionsView";
import { MapView } from "../views/map/MapView";
import { OverviewView } from "../views/overview/OverviewView";
import type { LogdirProps, ModelProps } from "../views/props";
import { SummariesView } from "../views/summaries/SummariesView";
import { UsefulnessView } from "../views/usefulness/UsefulnessView";
import { VariablesView } from "../views/variables/VariablesView";
import { WhatIfView } from "../views/whatif/WhatIfView";
import { NoModel } from "./NoModel";

function needingModel(Page: ComponentType<ModelProps>) {
  return ({ overview, model }: LogdirProps): ComponentChildren =>
    model ? <Page overview={overview} model={model} /> : <NoModel overview={overview} />;
}

export const VIEWS: Record<View, { name: string; Page: ComponentType<LogdirProps> }> = {
  overview: { name: "Overview", Page: needingModel(OverviewView) },
  feature: { name: "Feature", Page: needingModel(FeaturePage) },
  history: { name: "Over time", Page: needingModel(HistoryView) },
  histograms: { name: "Histograms", Page: HistogramsView },
  usefulness: { name: "What to drop", Page: needingModel(UsefulnessView) },
  whatif: { name: "What if", Page: needingModel(WhatIfView) },
  interactions: { name: "Interactions", Page: needingModel(InteractionsView) },
  explain: { name: "Why each row", Page: needingModel(ExplainView) },
  compare: { name: "Compare", Page: needingModel(CompareView) },
  map: { name: "Model map", Page: needingModel(MapView) },
  variables: { name: "Variables", Page: needingModel(VariablesView) },
  summaries: { name: "Summaries", Page: SummariesView },
};

/** The questions that a user comes with, each with the views that answer it. */
export const QUESTIONS: { name: string; views: [View, ...View[]] }[] = [
  { name: "What matters", views: ["overview", "feature", "interactions"] },
  { name: "What changed", views: ["history", "compare"] },
  { name: "What to drop", views: ["usefulness"] },
  { name: "Why this prediction", views: ["explain", "whatif"] },
  { name: "Weights and logs", views: ["histograms", "map", "variables", "summaries"] },
];
