import type { ComponentChildren } from "preact";
import type { ModelView } from "../api/types";
import { Empty, Prose } from "../ui/messages";
import { AtCheckpoint } from "./AtCheckpoint";

interface Props {
  model: ModelView;
  /** What needs the model's outputs, such as "A prediction". */
  what: string;
  children: (step: number) => ComponentChildren;
}

/** Guards what needs the model's true outputs, which a structure that is only assumed cannot give. */
export function Predicting({ model, what, children }: Props) {
  const refused = (reason: string) => (
    <Empty title="This model cannot be run">
      <Prose text={reason} />
    </Empty>
  );
  return (
    <AtCheckpoint model={model} what={what}>
      {(step) => (model.refusal ? refused(model.refusal) : children(step))}
    </AtCheckpoint>
  );
}
