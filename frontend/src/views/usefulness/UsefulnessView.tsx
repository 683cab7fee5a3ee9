import { useRoute } from "../../api/hooks";
import { Findings } from "../../ranking/Findings";
import { atStep, useMeasurement } from "../../ranking/useRanking";
import { Status } from "../../ui/Loaded";
import { NoData } from "../NoData";
import type { ModelProps } from "../props";
import { MeasurementCards } from "./MeasurementCards";

export function UsefulnessView({ model }: ModelProps) {
  const { answer, measurement } = useMeasurement(model);
  const findings = useRoute("findings", { model: model.id }).data ?? [];
  const byCallback = answer.data?.source === "callback" ? ", during training" : "";
  return (
    <>
      <Status of={answer} />
      {measurement && (
        <MeasurementCards measurement={measurement} when={atStep(model, measurement.step) + byCallback} />
      )}
      {!measurement && !answer.pending && !answer.error && (
        <NoData
          title="Only data can tell what is useful"
          why="A checkpoint shows what the model uses, and it may use noise."
        />
      )}
      <Findings findings={findings.filter(({ severity }) => severity === "advice")} />
    </>
  );
}
