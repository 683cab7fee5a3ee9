import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { reloadAll, resourceAt } from "./cache";
import { routeUrl } from "./client";

/** Answers each request with the next of the bodies, and the last from then on. */
function serve(...bodies: { status: string; data?: unknown; message?: string }[]) {
  const fetch = vi.fn(async () => {
    const body = bodies.length > 1 ? bodies.shift() : bodies[0];
    return new Response(JSON.stringify(body), { status: body?.status === "error" ? 400 : 200 });
  });
  vi.stubGlobal("fetch", fetch);
  return fetch;
}

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

test("a query's lists and flags go as JSON, and what is unset is left out", () => {
  const url = routeUrl("weights", { model: "a b", variable: "k", rows: [1, 2], trained: false });
  expect(decodeURIComponent(url)).toBe("weights?model=a+b&variable=k&rows=[1,2]&trained=false");
  expect(routeUrl("tags", { model: null })).toBe("tags?");
});

test("a pending answer shows its partial data and is polled until ready", async () => {
  const fetch = serve({ status: "pending", data: [1] }, { status: "ready", data: [1, 2] });
  const resource = resourceAt("polled");
  const stop = resource.watch();
  await vi.advanceTimersByTimeAsync(10);
  expect(resource.answer.value).toMatchObject({ data: [1], pending: true });
  await vi.advanceTimersByTimeAsync(5000);
  expect(resource.answer.value).toMatchObject({ data: [1, 2], pending: false });
  expect(fetch).toHaveBeenCalledTimes(2);
  stop();
});

test("polling stops when nobody watches", async () => {
  const fetch = serve({ status: "pending", data: null });
  resourceAt("abandoned").watch()();
  await vi.advanceTimersByTimeAsync(5000);
  expect(fetch).toHaveBeenCalledTimes(1);
});

test("a failed reload keeps the data beside the error, and the next one clears it", async () => {
  serve({ status: "ready", data: 1 }, { status: "error", message: "Gone." }, { status: "ready", data: 1 });
  const resource = resourceAt("reloaded");
  const stop = resource.watch();
  const seen = [];
  for (let round = 0; round < 3; round++) {
    await vi.advanceTimersByTimeAsync(10);
    seen.push([resource.answer.value.data, resource.answer.value.error]);
    reloadAll();
  }
  expect(seen).toEqual([
    [1, null],
    [1, "Gone."],
    [1, null],
  ]);
  stop();
});
