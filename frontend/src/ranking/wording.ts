import type { ImportanceSeries, ModelView } from "../api/types";
import { hasCheckpoints } from "../lib/features";
import { stepName } from "../lib/steps";

export const originOf = (model: ModelView) => (hasCheckpoints(model) ? "estimated" : "measured");

/** Names a ranking's figure. The title of a measured one says by itself that it is measured. */
export function figureName(model: ModelView, { method }: ImportanceSeries): string {
  return hasCheckpoints(model) ? `${method.title}, estimated` : method.title;
}

/** " at epoch 12", or nothing for a checkpoint that records no step. */
export function atStep(model: ModelView, step: number | null | undefined): string {
  return model.numbered && step != null ? ` at ${stepName(model.step_unit, step)}` : "";
}
