import { expect, test } from "vitest";
import { readHash, writeHash } from "./hash";
import { HOME, type Place } from "./place";

test("a place survives the URL", () => {
  const place: Place = {
    ...HOME,
    view: "whatif",
    feature: "a&b=c #1 + 5% é",
    step: 0,
    shared: false,
    zoom: [-0.5, 1e-7],
    changes: { carrier: "AA", items: [1, 2] },
  };
  expect(readHash(writeHash("", place))).toEqual(place);
});

test("TensorBoard's keys stay, and defaults are left out", () => {
  const before = "#feature_importance&p.feature_importance.step=3&_smoothingWeight=0";
  expect(writeHash(before, HOME)).toBe("#feature_importance&_smoothingWeight=0");
});

test.each(["view=nowhere", "step=abc", "row=-1", "zoom=[2,1]", "changes=null", "log=7", "step=%"])(
  "%s is ignored",
  (entry) => expect(readHash(`#p.feature_importance.${entry}`)).toEqual(HOME),
);
