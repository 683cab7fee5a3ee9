import { signal } from "@preact/signals";
import type { Form } from "../api/types";
import type { Range } from "../lib/range";

export type Value = Form["label"];

/** A setting's default, and the test that a value read from a URL must pass. */
interface Setting<T> {
  initial: T;
  accepts: (value: unknown) => boolean;
}

const isIndex = (value: unknown) => Number.isSafeInteger(value) && (value as number) >= 0;
const isRange = (value: unknown) =>
  Array.isArray(value) && value.length === 2 && value.every(Number.isFinite) && value[0] <= value[1];
const isRecord = (value: unknown) => value instanceof Object && !Array.isArray(value);

const setting = <T>(initial: T, accepts: Setting<T>["accepts"]): Setting<T> => ({ initial, accepts });
const text = setting("", () => true);
const flag = (initial: boolean) => setting(initial, (value) => typeof value === "boolean");
const choice = <const T extends string>(first: T, ...others: T[]) =>
  setting(first, (value) => [first, ...others].includes(value as T));

/** These stay as the user moves from view to view. */
const LASTING = {
  view: choice(
    "overview",
    "history",
    "histograms",
    "feature",
    "usefulness",
    "whatif",
    "map",
    "variables",
    "compare",
    "summaries",
    "interactions",
    "explain",
  ),
  model: text,
  /** Null follows the newest. */
  step: setting<number | null>(null, Number.isFinite),
  method: text,
  output: setting<number | null>(null, isIndex),
  feature: text,
  mode: choice("ridgeline", "overlay", "heatmap", "bands"),
  trained: flag(false),
  scalar: text,
  row: setting(0, isIndex),
  changes: setting<Record<string, Value>>({}, isRecord),
  against: text,
  againstStep: setting<number | null>(null, Number.isFinite),
};

/** These belong to the view that is open. */
const PASSING = {
  search: text,
  kind: text,
  /** A column's title, after a minus sign for descending order. */
  sort: text,
  curve: choice("ranking", "output_shift", "loss_increase"),
  source: choice("features", "variables", "logged"),
  log: flag(false),
  shared: flag(true),
  outliers: flag(false),
  zoom: setting<Range | null>(null, isRange),
  span: setting<Range | null>(null, isRange),
  part: setting<number | null>(null, isIndex),
  order: choice("effect", "positive", "negative", "frequency", "norm", "row"),
  category: setting<number | null>(null, isIndex),
  section: text,
  column: text,
  /** With `column`, the pair of features whose two-way plot is shown. */
  partner: text,
  by: choice("value", "share"),
  allRuns: flag(false),
  rareLast: flag(true),
  /** The number of the open page, by the name of its list. */
  pages: setting<Record<string, number>>(
    {},
    (value) => isRecord(value) && Object.values(value as object).every((page) => isIndex(page - 1)),
  ),
};

export const SETTINGS = { ...LASTING, ...PASSING };

type Values<S extends Record<string, Setting<unknown>>> = { [K in keyof S]: S[K]["initial"] };

/** Everything that the user has chosen, and so everything that a URL restores. */
export type Place = Values<typeof SETTINGS>;
export type View = Place["view"];

function defaults<S extends Record<string, Setting<unknown>>>(settings: S): Values<S> {
  return Object.fromEntries(
    Object.entries(settings).map(([key, { initial }]) => [key, initial]),
  ) as Values<S>;
}

export const HOME: Place = defaults(SETTINGS);
export const place = signal(HOME);

/** A change to one of these makes another list, which starts at its first page. */
const LISTING = ["search", "kind", "sort", "source", "part", "order", "rareLast"] as const;

export function update(change: Partial<Place>): void {
  const relisted = LISTING.some((key) => key in change);
  place.value = { ...place.value, ...(relisted && { pages: {} }), ...change };
}

/** Where a link leads: a fresh view, with the lasting settings kept. */
export function destination(change: Partial<Place>): Place {
  return { ...place.value, ...defaults(PASSING), ...change };
}

/** The props that tie a control to one setting. */
export function bind<K extends keyof Place>(key: K) {
  return { value: place.value[key], onChange: (value: Place[K]) => update({ [key]: value }) };
}
