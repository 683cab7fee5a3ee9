import { signal } from "@preact/signals";
import { FIRST_POLL_MS, fetchBody, type Reply } from "./client";
import type { Progress } from "./types";

const SLOWEST_POLL_MS = 1000;
const IDLE_RESOURCES_KEPT = 100;

/** What is known of one request. `data` may be partial while `pending`. */
export interface Answer<T> {
  data: T | null;
  pending: boolean;
  progress: Progress | null;
  error: string | null;
}

/** One URL, polled for as long as it is pending and somebody watches it. */
class Resource {
  readonly answer = signal<Answer<unknown>>({ data: null, pending: true, progress: null, error: null });
  watchers = 0;
  private body = "";
  private outdated = true;
  private loading = false;

  constructor(private readonly url: string) {}

  watch(): () => void {
    this.watchers += 1;
    void this.load();
    return () => {
      this.watchers -= 1;
    };
  }

  reload(): void {
    this.outdated = true;
    void this.load();
  }

  private async load(): Promise<void> {
    if (this.loading) return;
    this.loading = true;
    let pause = FIRST_POLL_MS;
    while (this.watchers > 0 && (this.outdated || this.answer.peek().pending)) {
      this.outdated = false;
      await this.ask();
      if (this.answer.peek().pending) await new Promise((wake) => setTimeout(wake, pause));
      pause = Math.min(pause * 1.5, SLOWEST_POLL_MS);
    }
    this.loading = false;
  }

  private async ask(): Promise<void> {
    const known = this.answer.peek().data;
    try {
      const body = await fetchBody(this.url);
      // An unchanged reply keeps its identity, so that a reload redraws nothing.
      if (body === this.body) return;
      const { status, data, progress }: Reply<unknown> = JSON.parse(body);
      this.body = body;
      this.answer.value = { data: data ?? known, pending: status === "pending", progress, error: null };
    } catch (error) {
      this.body = "";
      this.answer.value = { data: known, pending: false, progress: null, error: (error as Error).message };
    }
  }
}

/** Least recently used first. */
const resources = new Map<string, Resource>();

export function resourceAt(url: string): Resource {
  const resource = resources.get(url) ?? new Resource(url);
  resources.delete(url);
  resources.set(url, resource);
  const idle = [...resources].filter(([, each]) => each.watchers === 0);
  for (const [oldest] of idle.slice(0, -IDLE_RESOURCES_KEPT)) resources.delete(oldest);
  return resource;
}

/** Asks again for what is on screen now, and for the rest when it is next shown. */
export function reloadAll(): void {
  for (const resource of resources.values()) resource.reload();
}
