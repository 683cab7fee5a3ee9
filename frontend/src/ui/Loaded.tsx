import type { ComponentChildren } from "preact";
import { type Answer, reloadAll } from "../api/cache";
import type { Progress } from "../api/types";
import { Icon } from "./Icon";
import { Prose } from "./messages";

const isWorking = ({ pending, progress, data }: Answer<unknown>) =>
  pending && (progress !== null || data === null);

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
export function Status({ of }: { of: Answer<unknown> }) {
  const { error, progress } = of;
  if (error) {
    return (
      <div class="error" role="alert">
        <Icon name="alarm" />
        <Prose text={error} />
        <button type="button" class="text-button" onClick={reloadAll}>
          Try again
        </button>
      </div>
    );
  }
  return isWorking(of) ? <Working progress={progress} /> : null;
}

/** Of several requests: each different error once, and the progress of the first that is under way. */
export function Statuses({ of }: { of: Answer<unknown>[] }) {
  const failed = new Map(of.flatMap((answer) => (answer.error ? [[answer.error, answer] as const] : [])));
  const working = of.find(isWorking);
  return (
    <>
      {[...failed].map(([error, answer]) => (
        <Status key={error} of={answer} />
      ))}
      {working && <Status of={working} />}
    </>
  );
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
