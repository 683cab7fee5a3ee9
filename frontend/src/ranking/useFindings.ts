import type { Answer } from "../api/cache";
import { useRoute } from "../api/hooks";
import type { Finding, Measurement, ModelView } from "../api/types";
import { useMeasurement } from "./useRanking";

/** Puts a measurement's findings before those from the weights, and drops the estimates that it settles. */
export function withMeasured(estimated: Finding[], measurement: Measurement | null | undefined): Finding[] {
  if (!measurement) return estimated;
  const settled = new Set(measurement.findings.map(({ kind }) => kind));
  if (measurement.loss !== null) settled.add("ignored");
  return [...measurement.findings, ...estimated.filter(({ kind }) => !settled.has(kind))];
}

/** Every finding about a model, from its weights and from the measurement at the slider. */
export function useFindings(model: ModelView): Answer<Finding[]> {
  const answer = useRoute("findings", { model: model.id });
  const { measurement } = useMeasurement(model);
  return { ...answer, data: answer.data && withMeasured(answer.data, measurement) };
}
