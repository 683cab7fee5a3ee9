import type { Query } from "../../api/client";
import type { Tag } from "../../api/types";

/** With a model, steps are put on that model's axis. */
export function summaryQuery({ run, tag, kind }: Tag, model: string | null): Query<"summary"> {
  return { run, tag, kind, model };
}

export const describeTag = ({ kind, run }: Tag) => (run === "." ? kind : `${kind} · ${run}`);
