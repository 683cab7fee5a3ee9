import { useMemo } from "preact/hooks";
import type { Query } from "../../api/client";
import { useRoutes } from "../../api/hooks";
import type { Tag } from "../../api/types";
import { SERIES_COLOURS, seriesColour } from "../../charts/colours";
import type { Line } from "../../charts/LineChart";

/** With a model, steps are put on that model's axis. */
export function summaryQuery({ run, tag, kind }: Tag, model: string | null): Query<"summary"> {
  return { run, tag, kind, model };
}

/** One line for each of the first few runs that logged a scalar. */
export function useScalars(tags: Tag[], model: string | null) {
  const shown = tags.slice(0, SERIES_COLOURS);
  const answers = useRoutes(
    "summary",
    shown.map((tag) => summaryQuery(tag, model)),
  );
  const runs = shown.map((tag) => tag.run).join("\n");
  return useMemo(() => {
    const names = runs.split("\n");
    const lines = answers.map(
      ({ data }, i): Line => ({
        name: shortRunName(names[i] ?? "", names),
        colour: seriesColour(i),
        points: data?.points.map(({ step, scalar }) => ({ step, value: scalar })) ?? [],
      }),
    );
    return {
      lines,
      restarts: answers.flatMap(({ data }) => data?.restarts ?? []),
      notes: answers.flatMap(({ data }) => data?.notes ?? []),
      status: answers.find((answer) => answer.error) ?? answers.find((answer) => answer.pending),
    };
  }, [answers, runs]);
}

/** A run's last folder, if that tells it from the others. */
function shortRunName(run: string, all: string[]): string {
  const last = (name: string) => name.split("/").at(-1) ?? name;
  const name = all.filter((other) => last(other) === last(run)).length === 1 ? last(run) : run;
  return name === "." ? "top folder" : name;
}
