import { useRoute } from "../api/hooks";
import type { ImportanceSeries, Measurement, ModelView } from "../api/types";
import { hasCheckpoints } from "../lib/features";
import { itemAt, stepName } from "../lib/steps";
import { place } from "../state/place";

/** The chosen method, if this model offers it; null is the model's default. */
export function chosenMethod(model: ModelView): string | null {
  return model.methods.slice(1).find(({ name }) => name === place.value.method)?.name ?? null;
}

export function useRanking(model: ModelView) {
  return useRoute("importance", { model: model.id, method: chosenMethod(model), output: place.value.output });
}

/** The measurement at the slider, with the request that it came from. */
export function useMeasurement(model: ModelView) {
  const answer = useRoute("measurements", { model: model.id });
  const measurement: Measurement | undefined = itemAt(answer.data?.measurements ?? [], place.value.step);
  return { answer, measurement };
}

export const originOf = (model: ModelView) => (hasCheckpoints(model) ? "estimated" : "measured");

/** Names a ranking's figure. The title of a measured one says by itself that it is measured. */
export function figureName(model: ModelView, { method }: ImportanceSeries): string {
  return hasCheckpoints(model) ? `${method.title}, estimated` : method.title;
}

/** " at epoch 12", or nothing for a checkpoint that records no step. */
export function atStep(model: ModelView, step: number | null | undefined): string {
  return model.numbered && step != null ? ` at ${stepName(model.step_unit, step)}` : "";
}
