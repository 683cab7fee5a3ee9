import { useRoute } from "../../api/hooks";
import { Findings } from "../../ranking/Findings";
import { useFindings } from "../../ranking/useFindings";
import { useMeasurement } from "../../ranking/useRanking";
import { atStep } from "../../ranking/wording";
import { Statuses } from "../../ui/Loaded";
import { Notes } from "../../ui/messages";
import { NoData } from "../NoData";
import type { ModelProps } from "../props";
import { LeastUsedCard } from "./LeastUsedCard";
import { MeasurementCards } from "./MeasurementCards";

export function UsefulnessView({ model }: ModelProps) {
  const { answer, measurement } = useMeasurement(model);
  const unmeasured = !measurement && !answer.pending;
  const findings = useFindings(model);
  const ranked = useRoute("importance", unmeasured ? { model: model.id } : null);
  const bearing = (findings.data ?? []).filter(
    (finding) => finding.severity === "advice" || measurement?.findings.includes(finding),
  );
  const hasAlarm = bearing.some(({ severity }) => severity === "alarm");
  const byCallback = answer.data?.source === "callback" ? ", during training" : "";
  return (
    <>
      <Statuses of={[answer, ranked, findings]} />
      <Notes notes={answer.data?.notes ?? []} />
      {/* A leak casts doubt on every verdict, so it comes before them. */}
      {hasAlarm && <Findings findings={bearing} />}
      {measurement && (
        <MeasurementCards measurement={measurement} when={atStep(model, measurement.step) + byCallback} />
      )}
      {!hasAlarm && <Findings findings={bearing} />}
      {ranked.data && <LeastUsedCard model={model} ranking={ranked.data} />}
      {unmeasured && !answer.error && (
        <NoData
          title="Only data can tell what is useful"
          why="A checkpoint shows what the model uses, and it may use noise."
        />
      )}
    </>
  );
}
