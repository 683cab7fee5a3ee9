import { hasCheckpoints, kindsOf } from "../../lib/features";
import { Findings } from "../../ranking/Findings";
import { MethodPicker } from "../../ranking/MethodPicker";
import { RankingCard } from "../../ranking/RankingCard";
import { useFindings } from "../../ranking/useFindings";
import { useMeasurement, useRanking } from "../../ranking/useRanking";
import { bind, place } from "../../state/place";
import { plainOptions, Search, Select } from "../../ui/controls";
import { Statuses } from "../../ui/Loaded";
import { Notes } from "../../ui/messages";
import { NoFeatures } from "../NoFeatures";
import type { ModelProps } from "../props";

export function OverviewView({ model }: ModelProps) {
  const findings = useFindings(model);
  const ranked = useRanking(model);
  const { answer: measured, measurement } = useMeasurement(model);
  const ranking = ranked.data?.steps.length ? ranked.data : null;
  const kinds = [...new Set(model.features.flatMap(kindsOf))];
  const picker = <MethodPicker model={model} ranking={ranked.data} />;
  const controls = (
    <>
      <Search label="Search features" {...bind("search")} />
      {kinds.length > 1 && (
        <Select label="Kind" options={[["", "all"], ...plainOptions(kinds)]} {...bind("kind")} />
      )}
      {picker}
    </>
  );
  const clean = hasCheckpoints(model) && !findings.pending && findings.data?.length === 0;
  // A measurement covers all outputs together, so it is no match for the ranking of one.
  const beside = place.value.output === null ? measurement : undefined;
  return (
    <>
      <Statuses of={[ranked, findings, measured]} />
      <Findings findings={findings.data ?? []} />
      {model.features.length === 0 ? (
        <NoFeatures model={model} />
      ) : (
        <>
          <Notes notes={model.notes} />

          {ranking ? (
            <RankingCard model={model} ranking={ranking} measurement={beside} controls={controls} />
          ) : (
            <div class="toolbar">{picker}</div>
          )}
          <p class="caption">
            {model.source} {clean && "There are no findings."}
          </p>
        </>
      )}
    </>
  );
}
