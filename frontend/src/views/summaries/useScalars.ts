import { useMemo } from "preact/hooks";
import type { Query } from "../../api/client";
import { useRoutes } from "../../api/hooks";
import { SERIES_COLOURS, seriesColour } from "../../charts/colours";
import type { Line } from "../../charts/LineChart";

/** One line for each of the first few runs that logged a scalar, coloured by its place in `allRuns`. */
export function useScalars(queries: Query<"summary">[], allRuns: string[]) {
  const shown = queries.slice(0, SERIES_COLOURS);
  const count = queries.length;
  const answers = useRoutes("summary", shown);
  const key = JSON.stringify(shown.map(({ run }) => [shortRunName(run, allRuns), allRuns.indexOf(run)]));
  return useMemo(() => {
    const runs: [name: string, index: number][] = JSON.parse(key);
    const lines = runs.map(
      ([name, index], i): Line => ({
        name,
        colour: seriesColour(index),
        points: answers[i]?.data?.points.map(({ step, scalar }) => ({ step, value: scalar })) ?? [],
      }),
    );
    const unshown = count > lines.length ? [`The first ${lines.length} of ${count} runs.`] : [];
    return {
      lines,
      restarts: answers.flatMap(({ data }) => data?.restarts ?? []),
      notes: [...new Set([...unshown, ...answers.flatMap(({ data }) => data?.notes ?? [])])],
      answers,
    };
  }, [answers, key, count]);
}

/** A run's last folder, if that tells it from the others. */
function shortRunName(run: string, all: string[]): string {
  const last = (name: string) => name.split("/").at(-1) ?? name;
  const name = all.filter((other) => last(other) === last(run)).length === 1 ? last(run) : run;
  return name === "." ? "top folder" : name;
}
