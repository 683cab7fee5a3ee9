import type { ImportanceSeries, ModelView } from "../api/types";
import { hasCheckpoints } from "../lib/features";
import { formatCount } from "../lib/format";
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

/** "a; b; c and 2 more" if a name holds a comma, as that of a group does, and else with commas. */
export function listed(names: string[], limit = 3): string {
  const more = names.length > limit ? ` and ${formatCount(names.length - limit)} more` : "";
  return names.slice(0, limit).join(names.some((name) => name.includes(",")) ? "; " : ", ") + more;
}
