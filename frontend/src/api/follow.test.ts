import { expect, test, vi } from "vitest";
import { resourceAt } from "./cache";
import { followTraining } from "./follow";

test("a visible page asks again for the rest only when the logdir has changed", async () => {
  vi.useFakeTimers();
  const page = { revision: 1, isVisible: true };
  const asked: string[] = [];
  vi.stubGlobal("fetch", async (url: string) => {
    asked.push(url);
    return new Response(JSON.stringify({ status: "ready", data: { revision: page.revision } }));
  });
  const requestsAfter = async (change: Partial<typeof page>) => {
    Object.assign(page, change);
    asked.length = 0;
    await vi.advanceTimersByTimeAsync(10_000);
    return [...new Set(asked)];
  };
  const stops = [resourceAt("overview?").watch(), resourceAt("model?").watch()];
  stops.push(followTraining(() => page.isVisible));

  expect(await requestsAfter({})).toEqual(["overview?"]);
  expect(await requestsAfter({ revision: 2, isVisible: false })).toEqual([]);
  expect(await requestsAfter({ isVisible: true })).toEqual(["overview?", "model?"]);
  for (const stop of stops) stop();
  vi.useRealTimers();
});
