import { useEffect } from "preact/hooks";
import { useRoute } from "../../api/hooks";
import type { FeatureView, ModelView } from "../../api/types";
import { hasCheckpoints, KIND_NAMES } from "../../lib/features";
import { leadingFeatures } from "../../ranking/curves";
import { Findings } from "../../ranking/Findings";
import { MethodPicker } from "../../ranking/MethodPicker";
import { useFindings } from "../../ranking/useFindings";
import { useRanking } from "../../ranking/useRanking";
import { destination, place, update } from "../../state/place";
import { IconButton, plainOptions, Segments, Select } from "../../ui/controls";
import { Status, Statuses } from "../../ui/Loaded";
import { Notes } from "../../ui/messages";
import { AtCheckpoint } from "../AtCheckpoint";
import { NoFeatures } from "../NoFeatures";
import type { ModelProps } from "../props";
import { SummaryCards } from "../summaries/SummaryCards";
import { CategoriesCard } from "./CategoriesCard";
import { EffectCard } from "./EffectCard";
import { GeometryCards } from "./GeometryCards";
import { StandingCard } from "./StandingCard";
import { WeightsSection } from "./WeightsSection";

/** The categories of one of the feature's parts and, for an embedding, its geometry. */
function Inside({ model, feature, outputs }: { model: ModelView; feature: FeatureView; outputs: string[] }) {
  const categorical = [...feature.parts.entries()].filter(([, part]) => part.kind !== "numeric");
  const chosen = categorical.find(([index]) => index === place.value.part) ?? categorical[0];
  if (!chosen) return null;
  const [index, part] = chosen;
  const width = model.variables.find(({ key }) => key === part.table?.variable)?.shape[1] ?? 0;
  const options = categorical.map(([i, { kind }]) => [i, `${KIND_NAMES[kind]} (part ${i + 1})`] as const);
  return (
    <>
      {options.length > 1 && (
        <div class="toolbar">
          <Segments
            label="Part"
            options={options}
            value={index}
            onChange={(i) => update({ part: i, category: null })}
          />
        </div>
      )}
      <AtCheckpoint model={model} what="The list of categories">
        {(step) => {
          const query = { model: model.id, feature: feature.name, part: index, step };
          const embedded = width > 1 && (part.kind === "embedding" || part.kernel !== null);
          return (
            <div key={index} class={embedded ? "split inside" : "stack"}>
              <CategoriesCard model={model} query={query} outputs={outputs} embedded={embedded} />
              {embedded && <GeometryCards query={query} />}
            </div>
          );
        }}
      </AtCheckpoint>
    </>
  );
}

function Effect({ model, feature: { name, parts } }: { model: ModelView; feature: FeatureView }) {
  const isNumber =
    parts.length === 0 || parts.some(({ kind }) => kind === "numeric" || kind === "bucketized");
  if (!isNumber || !hasCheckpoints(model)) return null;
  return (
    <AtCheckpoint model={model} what="The effect curve">
      {(step) => <EffectCard model={model} feature={name} step={step} />}
    </AtCheckpoint>
  );
}

function LoggedSummaries({ model, feature }: { model: ModelView; feature: string }) {
  const tags = useRoute("tags", { model: model.id }).data?.filter((tag) => tag.feature === feature) ?? [];
  if (tags.length === 0) return null;
  return (
    <>
      <h2 class="section">Logged summaries</h2>
      <SummaryCards tags={tags} model={model.id} unit={model.step_unit} />
    </>
  );
}

export function FeaturePage({ model }: ModelProps) {
  const { feature: wanted, section } = place.value;
  const ranked = useRanking(model);
  const findings = useFindings(model);
  const ranking = ranked.data?.steps.length ? ranked.data : null;
  const names = (ranking ? leadingFeatures(ranking, "") : model.features).map(({ name }) => name);
  const position = Math.max(0, names.indexOf(wanted));
  const feature = model.features.find(({ name }) => name === names[position]);
  useEffect(() => {
    if (section) document.getElementById(section)?.scrollIntoView({ block: "center" });
  }, [section]);
  if (!feature) return <NoFeatures model={model} />;
  if (!wanted && !ranking && ranked.pending) return <Status of={ranked} />;

  const open = (name = "") => {
    place.value = destination({ feature: name });
  };
  const own = (findings.data ?? []).filter((finding) => finding.feature === feature.name);
  return (
    <>
      <div class="toolbar">
        <Select label="Feature" options={plainOptions(names)} value={wanted} onChange={open} />
        <span>
          <IconButton
            icon="previous"
            label="Previous feature"
            disabled={position === 0}
            onClick={() => open(names[position - 1])}
          />
          <IconButton
            icon="next"
            label="Next feature"
            disabled={position === names.length - 1}
            onClick={() => open(names[position + 1])}
          />
        </span>
        <span class="spacer" />
        <MethodPicker model={model} ranking={ranked.data} />
      </div>
      <Notes
        notes={wanted && wanted !== feature.name ? [`This model has no feature named “${wanted}”.`] : []}
      />
      <Statuses of={[ranked, findings]} />
      <div class="stack" key={feature.name}>
        {ranking && <StandingCard model={model} feature={feature} ranking={ranking} />}
        <Findings
          findings={own.map((finding) => ({
            ...finding,
            view: finding.view === "feature" ? null : finding.view,
          }))}
        />
        <Effect model={model} feature={feature} />
        <Inside model={model} feature={feature} outputs={ranking?.outputs ?? []} />
        <WeightsSection model={model} feature={feature} />
        <LoggedSummaries model={model} feature={feature.name} />
      </div>
    </>
  );
}
