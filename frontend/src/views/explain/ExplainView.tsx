import type { ModelProps } from "../props";

export function ExplainView({ model }: ModelProps) {
  return <p>{model.name}</p>;
}
