import type { ModelProps } from "../props";

export function InteractionsView({ model }: ModelProps) {
  return <p>{model.name}</p>;
}
