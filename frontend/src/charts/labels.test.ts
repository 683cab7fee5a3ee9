import { expect, test } from "vitest";
import { spreadOut } from "./labels";

test("labels move apart in order, and stay within bounds", () => {
  expect(spreadOut([99, 10, 12, 98], 10, [0, 100])).toEqual([100, 10, 20, 90]);
});
