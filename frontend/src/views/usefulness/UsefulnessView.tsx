import { useRoute } from "../../api/hooks";
import { Findings } from "../../ranking/Findings";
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
  const findings = useRoute("findings", { model: model.id });
  const ranked = useRoute("importance", unmeasured ? { model: model.id } : null);
  const byCallback = answer.data?.source === "callback" ? ", during training" : "";
  return (
    <>
      <Statuses of={[answer, ranked, findings]} />
      <Notes notes={answer.data?.notes ?? []} />
      {measurement && (
        <MeasurementCards measurement={measurement} when={atStep(model, measurement.step) + byCallback} />
      )}
      <Findings findings={findings.data?.filter(({ severity }) => severity === "advice") ?? []} />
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
