import { expect, test } from "vitest";
import { exactly, matcher } from "./search";

const NAMES = ["dest", "dest_state", "Origin", "x[0]", "price ($"];

test.each([
  ["", NAMES],
  ["ORIG", ["Origin"]],
  ["state$|^o", ["dest_state", "Origin"]],
  ["x[0]", ["x[0]"]],
  ["($", ["price ($"]],
])("%j finds %j", (search, found) => expect(NAMES.filter(matcher(search))).toEqual(found));

test.each(NAMES)("the exact search for %s finds nothing else", (name) => {
  expect(NAMES.filter(matcher(exactly(name)))).toEqual([name]);
});
