import type { Progress, Routes } from "./types";

export const FIRST_POLL_MS = 100;

export type Route = keyof Routes;
export type Query<R extends Route> = Routes[R]["query"];
export type Data<R extends Route> = Routes[R]["reply"];

export interface Reply<T> {
  status: "ready" | "pending";
  data: T | null;
  progress: Progress | null;
}

/** Relative, so that it holds under a path prefix and behind a proxy. */
export function routeUrl<R extends Route>(route: R, query: Query<R>): string {
  const given = Object.entries(query)
    .filter(([, value]) => value !== null && value !== undefined)
    .map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  return `${route}?${new URLSearchParams(given)}`;
}

export function blobUrl(key: string): string {
  return `blob?${new URLSearchParams({ key })}`;
}

/** The body of a successful reply. Any failure is thrown as an error that is worded for the user. */
export async function fetchBody(url: string): Promise<string> {
  const response = await fetch(url).catch(() => {
    throw new Error("TensorBoard did not answer. Check that it is still running.");
  });
  if (response.ok) return response.text();
  const failure: { message?: string } = await response.json().catch(() => ({}));
  throw new Error(failure.message ?? `TensorBoard answered ${response.status}. Its log has the cause.`);
}

/** Asks until the answer is ready, for work that is not on screen. */
export async function fetchReady<R extends Route>(route: R, query: Query<R>): Promise<Data<R>> {
  for (;;) {
    const { status, data }: Reply<Data<R>> = JSON.parse(await fetchBody(routeUrl(route, query)));
    if (status === "ready" && data !== null) return data;
    await new Promise((wake) => setTimeout(wake, FIRST_POLL_MS));
  }
}
