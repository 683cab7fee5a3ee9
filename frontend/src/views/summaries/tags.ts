import { useMemo } from "preact/hooks";
import type { Answer } from "../../api/cache";
import type { Query } from "../../api/client";
import { useRoute } from "../../api/hooks";
import type { ModelView, Overview, Tag } from "../../api/types";

/** The slider's axis: a model's, or with none the steps as they were logged. */
export interface StepAxis {
  model: string | null;
  unit: ModelView["step_unit"];
}

/** `foreign` marks a tag of a run that is not the model's. */
export type ListedTag = Tag & { foreign?: boolean };

export const stepAxisOf = (model: ModelView | null): StepAxis => ({
  model: model?.id ?? null,
  unit: model?.step_unit ?? "step",
});

/** Asks for a summary on the axis, as far as the files tell how to put it there. */
export function summaryQuery(
  { run, tag, kind, foreign }: ListedTag,
  { model, unit }: StepAxis,
): Query<"summary"> {
  return { run, tag, kind, ...(model !== null && (foreign ? { unit } : { model })) };
}

export const describeTag = ({ kind, run }: Tag) => (run === "." ? kind : `${kind} · ${run}`);

export function hasOtherRuns({ runs }: Overview, model: ModelView | null): boolean {
  return model !== null && runs.some((run) => !model.runs.includes(run));
}

/** The tags of the model's runs, and after them those of the logdir's other runs if `wantsOthers` says so. */
export function useTags(model: ModelView | null, wantsOthers: (own: Tag[]) => boolean): Answer<ListedTag[]> {
  const own = useRoute("tags", { model: model?.id });
  const wanted = model && own.data && wantsOthers(own.data);
  const all = useRoute("tags", wanted ? { unit: model.step_unit } : null);
  return useMemo(() => {
    if (!wanted) return own;
    const others = all.data?.flatMap((tag) =>
      model.runs.includes(tag.run) ? [] : { ...tag, foreign: true },
    );
    return { ...all, data: others ? [...(own.data ?? []), ...others] : null };
  }, [wanted, model, own, all]);
}
