import { useMemo } from "preact/hooks";
import type { FeatureView, ImportanceSeries, ModelView, PartView } from "../../api/types";
import { MEASURED } from "../../charts/colours";
import { type Line, LineChart, lineRows } from "../../charts/LineChart";
import { variableName } from "../../histograms/blocks";
import { KIND_NAMES } from "../../lib/features";
import { capitalized, formatCount, formatNumber, formatRows, formatShare, plural } from "../../lib/format";
import { indexAt, stepRange } from "../../lib/steps";
import { DirectionMark } from "../../ranking/DirectionMark";
import { Trust } from "../../ranking/MethodNote";
import { entriesAt } from "../../ranking/ties";
import { chosenMethod, useMeasurement } from "../../ranking/useRanking";
import { Correlated, Verdict } from "../../ranking/Verdict";
import { atStep, figureName, originOf } from "../../ranking/wording";
import { place, update } from "../../state/place";
import { Card } from "../../ui/Card";
import { Figures, Notes } from "../../ui/messages";

interface Props {
  model: ModelView;
  feature: FeatureView;
  ranking: ImportanceSeries;
}

function PartLine({ model, part }: { model: ModelView; part: PartView }) {
  const { kind, categories, rows_seen, table, kernel, shared_with } = part;
  return (
    <li>
      <b>{capitalized(KIND_NAMES[kind])}</b>
      {categories !== null && ` with ${plural(categories, "category", "categories")}`}
      {rows_seen !== null && `, ${formatCount(rows_seen)} seen in training`}
      {table && table.variable !== kernel?.variable && (
        <>
          ; table <code>{variableName(model, table.variable)}</code>
        </>
      )}
      {shared_with.length > 0 && `, shared with ${shared_with.join(", ")}`}
      {kernel && (
        <>
          ; {kernel.rows ? formatRows(kernel.rows) : "rows"} of{" "}
          <code>{variableName(model, kernel.variable)}</code>
        </>
      )}
    </li>
  );
}

/** Where one feature stands, what it is made of, and how it got there. */
export function StandingCard({ model, feature, ranking }: Props) {
  const { answer, measurement } = useMeasurement(model);
  const origin = originOf(model);
  // Only the default method, over all outputs, estimates the figure that is measured.
  const comparable = origin === "estimated" && chosenMethod(model) === null && place.value.output === null;
  const measurements = comparable ? answer.data?.measurements : undefined;
  const lines = useMemo(() => {
    const isOwn = ({ name }: { name: string }) => name === feature.name;
    const values = ranking.features.find(isOwn)?.values ?? [];
    const ranked = ranking.steps.map((step, i) => ({ step, value: values[i] ?? null }));
    const measured = (measurements ?? []).map(({ step, features }) => ({
      step: step ?? 0,
      value: features.find(isOwn)?.output_shift ?? null,
    }));
    const both: Line[] = [
      { name: origin, colour: `var(--${origin})`, points: ranked },
      { name: "measured", colour: MEASURED, points: measured },
    ];
    return both.filter((line) => line.points.some(({ value }) => value !== null));
  }, [ranking, measurements, feature.name, origin]);

  const index = indexAt(ranking.steps, place.value.step);
  const entries = entriesAt(ranking, index, place.value.output === null ? measurement : undefined);
  const standing = entries.find(({ name }) => name === feature.name);
  const group = entries.find(({ name }) => name === standing?.group);
  const measured = measurement?.features.find(({ name }) => name === feature.name);
  const sameStep = measurement?.step === ranking.steps[index];
  const moves = ranking.steps.length > 1 && lines.length > 0;
  if (!standing?.series) return null;
  return (
    <Card
      id="feature"
      title={feature.name}
      subtitle={`${figureName(model, ranking)}${atStep(model, ranking.steps[index])}`}
      rows={() => lineRows(lines)}
      chart={moves}
    >
      <div class={moves ? "split" : undefined}>
        <div class="stack">
          <Figures
            figures={{
              Rank: (
                <>
                  {formatCount((group ?? standing).rank)}{" "}
                  <small title={group?.name}>
                    of {formatCount(entries.filter((entry) => !entry.group).length)}
                    {group && ", as a group"}
                  </small>
                </>
              ),
              [capitalized(origin)]: (
                <>
                  {formatNumber(standing.value)}{" "}
                  {!!standing.error && <small>± {formatNumber(standing.error, 2)}</small>}
                </>
              ),
              [group ? "Group's share" : "Share"]: formatShare((group ?? standing).share),
              ...(standing.direction && { "As it rises": <DirectionMark of={standing.direction} /> }),
              ...(measured?.conditional && {
                "Adds, given the others": formatNumber(measured.conditional.output_shift),
              }),
              ...(measured &&
                origin === "estimated" &&
                place.value.output === null && {
                  [`Measured${sameStep ? "" : atStep(model, measurement?.step)}`]: formatNumber(
                    measured.output_shift,
                  ),
                }),
              ...(measured &&
                measurement?.loss && {
                  "On data": (
                    <>
                      <Verdict of={measured} />
                      <Correlated of={measured} />
                    </>
                  ),
                }),
              ...(feature.parameters > 0 && { Parameters: formatCount(feature.parameters) }),
            }}
          />
          <ul class="parts">
            <li>
              <Trust level={standing.series.trust} /> · {standing.series.basis}
            </li>
            {feature.parts.map((part, i) => (
              <PartLine key={i} model={model} part={part} />
            ))}
          </ul>
          {ranking.trust[index] === "low" && <Notes icon="alarm" notes={ranking.notes[index] ?? []} />}
        </div>
        {moves && (
          <LineChart
            label={`Importance of ${feature.name} over time`}
            lines={lines}
            unit={model.step_unit}
            steps={stepRange(model.points.map((point) => point.step))}
            restarts={model.restarts}
            scale="from zero"
            height={150}
            nameLength={10}
            current={ranking.steps[index]}
            onPick={(step) => update({ step })}
          />
        )}
      </div>
    </Card>
  );
}
