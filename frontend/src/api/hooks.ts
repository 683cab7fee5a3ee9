import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Answer, resourceAt } from "./cache";
import { type Data, type Query, type Route, routeUrl } from "./client";

const SETTLE_MS = 60;
const NOT_ASKED: Answer<never> = { data: null, pending: false, progress: null, error: null };

function useAnswers<T>(urls: string[]): Answer<T>[] {
  const key = urls.join(" ");
  const resources = useMemo(() => (key ? key.split(" ").map(resourceAt) : []), [key]);
  useLayoutEffect(() => {
    const stops = resources.map((resource) => resource.watch());
    return () => {
      for (const stop of stops) stop();
    };
  }, [resources]);
  const answers = resources.map((resource) => resource.answer.value as Answer<T>);
  const last = useRef(answers);
  const same = answers.length === last.current.length && answers.every((each, i) => each === last.current[i]);
  if (!same) last.current = answers;
  return last.current;
}

/** One answer per query. The array keeps its identity until one of them changes. */
export function useRoutes<R extends Route>(route: R, queries: Query<R>[]): Answer<Data<R>>[] {
  return useAnswers(queries.map((query) => routeUrl(route, query)));
}

/** A null query asks nothing. */
export function useRoute<R extends Route>(route: R, query: Query<R> | null): Answer<Data<R>> {
  return useRoutes(route, query ? [query] : [])[0] ?? NOT_ASKED;
}

/**
 * For a query that follows a slider or typing: it is sent once the input pauses,
 * and the last data stays, marked as pending, until the new data comes.
 */
export function useLiveRoute<R extends Route>(route: R, query: Query<R> | null): Answer<Data<R>> {
  const url = query && routeUrl(route, query);
  const [settled, setSettled] = useState(url);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(url), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [url]);
  const answer = useAnswers<Data<R>>(settled ? [settled] : [])[0] ?? NOT_ASKED;
  const last = useRef<Data<R> | null>(null);
  if (answer.data !== null || !answer.pending) last.current = answer.data;
  return { ...answer, data: last.current, pending: answer.pending || settled !== url };
}
