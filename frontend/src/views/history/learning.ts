import type { FeatureSeries } from "../../api/types";
import { seriesAt } from "../../ranking/standings";

/** Less growth than this is what two trainings differ by. */
const LEAST_GROWTH = 1.25;
/** Of the largest figure. When so small a one was reached says nothing. */
const NEGLIGIBLE = 0.03;

/** The indices at which a feature was half and mostly learned, or why there are none. */
export type Learning = { half: number; most: number } | "no figure" | "hardly used" | "no rise";

/**
 * Random initial weights give every feature some importance, so from an untrained start only the rise counts.
 * `largest` is the largest size of any feature at the last step.
 */
export function learningOf(series: FeatureSeries, steps: number[], largest: number): Learning {
  const sizes = series.values.map((value) => (value === null ? null : Math.abs(value)));
  const [first, last] = [sizes.find((size) => size !== null) ?? 0, sizes.at(-1)];
  if (last == null) return "no figure";
  if (last <= NEGLIGIBLE * largest) return "hardly used";
  if (last < LEAST_GROWTH * first) return "no rise";
  const isUntrained = steps[0] === 0 || (seriesAt(series, 0).trust === "low" && series.trust !== "low");
  const start = isUntrained ? first : 0;
  const reaching = (share: number) =>
    sizes.findIndex((size) => (size ?? 0) - start >= share * (last - start));
  return { half: reaching(0.5), most: reaching(0.9) };
}
