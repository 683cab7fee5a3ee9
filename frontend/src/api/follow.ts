import { effect } from "@preact/signals";
import { reloadAll, resourceAt } from "./cache";
import { type Data, routeUrl } from "./client";

/** As often as the server looks at the logdir. */
const FOLLOW_MS = 2000;

/**
 * Keeps the page up to date with training. While `isVisible`, it asks for the overview alone, and for all
 * else only once that tells of a change. Returns a function that stops it.
 */
export function followTraining(isVisible: () => boolean): () => void {
  const overview = resourceAt(routeUrl("overview", {}));
  let known: number | undefined;
  const stopComparing = effect(() => {
    const { data, error } = overview.answer.value;
    // A server that comes back after a failure may be another one, whose count starts anew.
    const revision = error ? Number.NaN : (data as Data<"overview"> | null)?.revision;
    const hasChanged = known !== undefined && revision !== known && !error;
    known = revision;
    if (hasChanged) reloadAll();
  });
  const timer = setInterval(() => isVisible() && overview.reload(), FOLLOW_MS);
  return () => {
    clearInterval(timer);
    stopComparing();
  };
}
