import type { ComponentChildren } from "preact";
import type { ModelView } from "../api/types";
import { stepName } from "../lib/steps";
import { currentPoint } from "../state/steps";
import { Link } from "../ui/Link";
import { Empty } from "../ui/messages";

interface Props {
  model: ModelView;
  /** What needs the files, such as "The kernel map". */
  what: string;
  children: (step: number) => ComponentChildren;
}

/** Guards what needs the checkpoint's own files, which stored history cannot stand in for. */
export function AtCheckpoint({ model, what, children }: Props) {
  const point = currentPoint(model);
  if (point?.on_disk) return children(point.step);
  const kept = model.points.findLast((each) => each.on_disk);
  return (
    <Empty title={`${what} needs the checkpoint's files`}>
      {point?.checkpoint ? "Those of this step have been deleted. " : "None were saved at this step. "}
      {kept ? (
        <Link to={{ step: kept.step }}>Go to {stepName(model.step_unit, kept.step)}</Link>
      ) : (
        "Save a checkpoint under the logdir, then reload."
      )}
    </Empty>
  );
}
