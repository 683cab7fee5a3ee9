import { useMemo } from "preact/hooks";
import type { ImportanceSeries, Measurement, ModelView } from "../../api/types";
import { capitalized, formatCount } from "../../lib/format";
import { indexAt } from "../../lib/steps";
import { measuredCurves } from "../../ranking/curves";
import { MethodNote } from "../../ranking/MethodNote";
import { MethodPicker } from "../../ranking/MethodPicker";
import { useMeasurement, useRanking } from "../../ranking/useRanking";
import { figureName, listed, originOf } from "../../ranking/wording";
import { bind, type Place, place } from "../../state/place";
import { Checkbox, type Options, Search, Select } from "../../ui/controls";
import { Loaded } from "../../ui/Loaded";
import { Empty, Notes } from "../../ui/messages";
import { NoFeatures } from "../NoFeatures";
import type { ModelProps } from "../props";
import { Timeline } from "./Timeline";

const MEASURED = { output_shift: "Measured output shift", loss_increase: "Measured loss increase" };

/** An uncalibrated checkpoint is judged by another loss, which must not share an axis with the usual one. */
function comparable(measurements: Measurement[], curve: Place["curve"]): Measurement[] {
  return measurements.filter(({ loss }) => curve !== "loss_increase" || loss === measurements.at(-1)?.loss);
}

/** How far the step in view holds, and which other steps of the curves hold less. */
function TrustOverTime({ model, ranking }: { model: ModelView; ranking: ImportanceSeries }) {
  const index = indexAt(ranking.steps, place.value.step);
  const doubted = ranking.steps.filter((_, i) => ranking.trust[i] === "low").map(formatCount);
  const isWorthSaying = doubted.length > 0 && ranking.trust[index] !== "low";
  return (
    <>
      <MethodNote model={model} ranking={ranking} index={index} />
      <Notes notes={isWorthSaying ? [`Trust is low at ${model.step_unit} ${listed(doubted)}.`] : []} />
    </>
  );
}

export function HistoryView({ model }: ModelProps) {
  const ranked = useRanking(model);
  const { answer: measured, measurement } = useMeasurement(model);
  const curve = measurement ? place.value.curve : "ranking";
  const measurements = measured.data?.measurements;
  const curves = useMemo(
    () => (curve === "ranking" ? ranked.data : measuredCurves(comparable(measurements ?? [], curve), curve)),
    [curve, ranked.data, measurements],
  );
  if (model.features.length === 0) return <NoFeatures model={model} />;
  if (model.points.length < 2) {
    return (
      <Empty title="There is only one checkpoint">
        Save one every epoch or every few thousand steps, under different names, to see when each feature was
        learned.
      </Empty>
    );
  }
  const origin = originOf(model);
  const options: Options<Place["curve"]> = [
    ["ranking", `${capitalized(origin)} importance`],
    ...(origin === "estimated" ? [["output_shift", MEASURED.output_shift] as const] : []),
    ...(measurement?.loss ? [["loss_increase", MEASURED.loss_increase] as const] : []),
  ];
  const what = curve === "ranking" ? ranked.data && figureName(model, ranked.data) : MEASURED[curve];
  return (
    <>
      <div class="toolbar">
        <Search label="Search features" {...bind("search")} />
        {measurement && <Select label="Show" options={options} {...bind("curve")} />}
        {curve === "ranking" && <MethodPicker model={model} ranking={ranked.data} />}
        <Checkbox label="Log scale" {...bind("log")} />
      </div>
      <Loaded from={{ ...(curve === "ranking" ? ranked : measured), data: curves }}>
        {(data) =>
          data.steps.length > 0 && (
            <Timeline model={model} curves={data} what={what ?? ""} measurement={measurements?.at(-1)}>
              {curve === "ranking" && ranked.data && <TrustOverTime model={model} ranking={ranked.data} />}
            </Timeline>
          )
        }
      </Loaded>
    </>
  );
}
