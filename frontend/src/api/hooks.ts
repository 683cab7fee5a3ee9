import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Answer, resourceAt } from "./cache";
import { type Data, type Query, type Route, routeUrl } from "./client";

/** How long a live query waits for the answer to the one before it. */
const PATIENCE_MS = 400;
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
 * For a query that follows a slider or typing. One request is under way at a time, the values in
 * between are skipped, and the last data stays, marked as pending, until the new data comes.
 */
export function useLiveRoute<R extends Route>(route: R, query: Query<R> | null): Answer<Data<R>> {
  const wanted = query && routeUrl(route, query);
  const [asked, setAsked] = useState(wanted);
  const answer = useAnswers<Data<R>>(asked ? [asked] : [])[0] ?? NOT_ASKED;
  useEffect(() => {
    const timer = setTimeout(() => setAsked(wanted), answer.pending ? PATIENCE_MS : 0);
    return () => clearTimeout(timer);
  }, [wanted, answer.pending]);
  const last = useRef<Data<R> | null>(null);
  if (answer.data !== null || !answer.pending) last.current = answer.data;
  return { ...answer, data: last.current, pending: answer.pending || asked !== wanted };
}
