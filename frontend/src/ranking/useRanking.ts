import { useRoute } from "../api/hooks";
import type { ModelView } from "../api/types";
import { itemAt } from "../lib/steps";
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
  const measurement = itemAt(answer.data?.measurements ?? [], place.value.step);
  return { answer, measurement };
}
