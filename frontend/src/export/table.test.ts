import { expect, test } from "vitest";
import { toCsv, toJson } from "./table";

test.each(["=1+1", "+1", "-1", "@SUM(A1)", " =1"])("the text %j cannot run as a formula", (name) => {
  expect(toCsv([{ name }])).toBe(`name\r\n'${name}\r\n`);
});

test("numbers stay numbers, and separators are quoted", () => {
  const rows = [
    { name: 'a,"b"', value: -1.5 },
    { name: "c;=1", value: null, extra: true },
  ];
  expect(toCsv(rows)).toBe('name,value,extra\r\n"a,""b""",-1.5,\r\n"c;=1",,true\r\n');
});

test("JSON keeps a missing value's key", () => {
  expect(JSON.parse(toJson([{ a: undefined, b: 0 }]))).toEqual([{ a: null, b: 0 }]);
});
