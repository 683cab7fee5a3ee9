import type { ComponentChildren } from "preact";
import { type Answer, reloadAll } from "../api/cache";
import type { Progress } from "../api/types";
import { Icon } from "./Icon";

function Working({ progress }: { progress: Progress | null }) {
  const counted = progress && progress.total > 0 ? { value: progress.done, max: progress.total } : {};
  return (
    <div class="working" role="status">
      <progress {...counted} aria-label="Progress" />
      {progress?.message ?? "Loading"}
    </div>
  );
}

/** The error or the progress of a request; nothing once it is ready. */
export function Status({ of: { data, pending, progress, error } }: { of: Answer<unknown> }) {
  if (error) {
    return (
      <div class="error" role="alert">
        <Icon name="alarm" />
        <span>{error}</span>
        <button type="button" class="text-button" onClick={reloadAll}>
          Try again
        </button>
      </div>
    );
  }
  return pending && (progress || data === null) ? <Working progress={progress} /> : null;
}

interface Props<T> {
  from: Answer<T>;
  children: (data: T) => ComponentChildren;
}

/** Draws whatever data has come, under the request's status. */
export function Loaded<T>({ from, children }: Props<T>) {
  return (
    <div class="loaded" aria-busy={from.pending}>
      <Status of={from} />
      {from.data !== null && children(from.data)}
    </div>
  );
}
