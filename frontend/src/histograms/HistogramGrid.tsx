import { useMemo } from "preact/hooks";
import type { Answer } from "../api/cache";
import { stepRange } from "../lib/steps";
import { place } from "../state/place";
import { commonRange } from "./axis";
import type { Series } from "./blocks";
import { axisOf, HistogramCard, pointsIn, type Subject } from "./HistogramCard";

/** A card this many times wider than is typical would flatten the others, and gets its own axis. */
const CARD_TOLERANCE = 8;

interface Props {
  titles: Omit<Subject, "answer">[];
  /** One per title. Must keep its identity between renders. */
  answers: Answer<Series>[];
  unit: string;
  numbered?: boolean;
}

/** Small multiples. */
export function HistogramGrid({ titles, answers, ...axis }: Props) {
  const { shared, span, outliers } = place.value;
  const axes = useMemo(() => {
    if (!shared) return null;
    const series = answers.map(({ data }, i) => pointsIn(data, titles[i]?.aligned === false ? null : span));
    const ranges = series.map((points) => axisOf(points, outliers)).filter((range) => range !== null);
    // A constant has no shape to compare, and must not flatten those that have.
    const spread = ranges.filter(([low, high]) => low < high);
    const values = commonRange(spread.length > 0 ? spread : ranges, CARD_TOLERANCE);
    const aligned = series.filter((_, i) => titles[i]?.aligned !== false);
    return values && { values, steps: stepRange(aligned.flat().map((point) => point.step)) };
  }, [answers, shared, span, outliers]);
  const few = answers.length <= 2;
  return (
    <div class={few ? "cards few" : "cards"}>
      {titles.map((title, i) => {
        const answer = answers[i];
        const key = JSON.stringify([title.title, title.subtitle, title.block, title.summary]);
        return (
          answer && (
            <HistogramCard
              key={key}
              {...title}
              answer={answer}
              {...axis}
              height={few ? 280 : 190}
              shared={axes}
            />
          )
        );
      })}
    </div>
  );
}
