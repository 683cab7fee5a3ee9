import type { ComponentChildren } from "preact";
import type { ModelView } from "../api/types";
import { stepName } from "../lib/steps";
import { currentPoint } from "../state/steps";
import { Link } from "../ui/Link";
import { Empty } from "../ui/messages";

interface Props {
  model: ModelView;
  /** What needs the files, such as "The heat map". */
  what: string;
}

export function MissingFiles({ model, what }: Props) {
  const kept = model.points.findLast((each) => each.on_disk);
  return (
    <Empty title={`${what} needs the checkpoint's files`}>
      {currentPoint(model)?.checkpoint
        ? "Those of this step have been deleted. "
        : "None were saved at this step. "}
      {kept ? (
        <Link to={{ step: kept.step }}>Go to {stepName(model.step_unit, kept.step)}</Link>
      ) : (
        "Save a checkpoint under the logdir."
      )}
    </Empty>
  );
}

/** Guards what needs the checkpoint's own files, which stored history cannot stand in for. */
export function AtCheckpoint({
  children,
  ...props
}: Props & { children: (step: number) => ComponentChildren }) {
  const point = currentPoint(props.model);
  return point?.on_disk ? children(point.step) : <MissingFiles {...props} />;
}
