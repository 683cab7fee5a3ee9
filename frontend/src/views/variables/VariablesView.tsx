import { Empty } from "../../ui/messages";
import type { ModelProps } from "../props";
import { VariablesCard } from "./VariablesCard";

export function VariablesView({ model }: ModelProps) {
  if (model.variables.length > 0) return <VariablesCard variables={model.variables} searchable />;
  return <Empty title="No variables">They are read from checkpoints. Save one under the logdir.</Empty>;
}
