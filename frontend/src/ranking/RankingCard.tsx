import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { ImportanceSeries, Measurement, ModelView } from "../api/types";
import { Bar } from "../charts/Bar";
import { barPicture } from "../charts/barPicture";
import { Sparkline } from "../charts/Sparkline";
import { kindsOf } from "../lib/features";
import { capitalized, formatCount, formatNumber, formatShare } from "../lib/format";
import { barRange, withError } from "../lib/range";
import { matcher } from "../lib/search";
import { indexAt } from "../lib/steps";
import { place } from "../state/place";
import { Card } from "../ui/Card";
import { FeatureLink } from "../ui/Link";
import { NoMatch } from "../ui/messages";
import { Table } from "../ui/Table";
import { DIRECTION_HINT, DirectionMark } from "./DirectionMark";
import { Basis, commonBasis, MethodNote } from "./MethodNote";
import { type Entry, entriesAt } from "./ties";
import { Correlated, Verdict } from "./Verdict";
import { atStep, figureName, originOf } from "./wording";

interface Props {
  model: ModelView;
  ranking: ImportanceSeries;
  /** Shown beside the estimate. */
  measurement?: Measurement;
  controls?: ComponentChildren;
}

const byName = <T extends { name: string }>(items: T[] = []) =>
  new Map(items.map((item) => [item.name, item]));

function Name({ entry, basesDiffer }: { entry: Entry; basesDiffer: boolean }) {
  const { name, series, members, group, measured } = entry;
  if (members.length > 0) {
    return (
      <>
        <span>{name}</span>
        {series && !measured ? <Basis series={series} /> : <small>move together, so shuffled as one</small>}
      </>
    );
  }
  const adds = measured?.conditional?.output_shift;
  return (
    <div class={group && "member"}>
      <FeatureLink name={name} />
      {group && adds != null ? (
        <small>adds {formatNumber(adds)} given the others</small>
      ) : (
        basesDiffer && series && <Basis series={series} />
      )}
    </div>
  );
}

/** A tied feature's own figure, which gets no bar since it overstates the feature. */
function Alone({ value }: { value: number | null | undefined }) {
  return (
    <div class="bar-cell muted" title="Shuffled alone, it makes rows that never occur.">
      <span class="value">{formatNumber(value)}</span> <small>alone</small>
    </div>
  );
}

/** The ranked table of features at the slider's step. */
export function RankingCard({ model, ranking, measurement, controls }: Props) {
  const { step, search, kind, output } = place.value;
  const index = indexAt(ranking.steps, step);
  const features = useMemo(() => byName(model.features), [model]);
  const all = entriesAt(ranking, index, measurement).map((entry) => ({
    ...entry,
    kinds: entry.members.length > 0 ? ["group"] : kindsOf(features.get(entry.name)),
    parameters: features.get(entry.name)?.parameters,
  }));
  const matches = matcher(search);
  const rows = all.filter((row) => matches(row.name) && (!kind || row.kinds.includes(kind)));
  const ranked = all.filter(({ group }) => !group);
  const range = barRange(ranked.flatMap(({ value, error }) => withError(value, error)));
  const measuredRange = barRange(
    ranked.flatMap(({ measured }) => withError(measured?.output_shift, measured?.output_shift_error)),
  );
  const origin = originOf(model);
  const basesDiffer = commonBasis(ranking, index) === undefined;
  const sameStep = measurement?.step === ranking.steps[index];
  const exported = () =>
    rows.map(
      ({ rank, name, kinds, parameters, value, error, share, direction, series, measured, group }) => ({
        ...{ rank, feature: name, kind: kinds.join(" + "), parameters, [origin]: value, error, share },
        ...{ direction, trust: series?.trust, basis: series?.basis, group },
        ...(measured && {
          measured: measured.output_shift,
          loss_increase: measured.loss_increase,
          verdict: measured.verdict,
        }),
      }),
    );
  const ofOutput = output === null ? "" : `, output ${ranking.outputs[output] ?? output}`;

  return (
    <Card
      id="ranking"
      title="Feature importance"
      subtitle={`${figureName(model, ranking)}${atStep(model, ranking.steps[index])}${ofOutput}`}
      controls={controls}
      rows={exported}
      chart={() =>
        barPicture(
          rows
            .filter(({ group }) => !group)
            .map((row) => ({ ...row, value: row.value ?? row.measured?.output_shift ?? null })),
          `var(--${origin})`,
        )
      }
    >
      <MethodNote model={model} ranking={ranking} index={index} />
      {rows.length === 0 ? (
        <NoMatch what="features" />
      ) : (
        <Table
          rows={rows}
          columns={[
            {
              title: "#",
              kind: "rank",
              cell: (row) => !row.group && formatCount(row.rank),
              sortBy: (row) => all.indexOf(row),
            },
            {
              title: "Feature",
              kind: "name",
              sortBy: (row) => row.name,
              cell: (row) => <Name entry={row} basesDiffer={basesDiffer} />,
            },
            {
              title: capitalized(origin),
              hint: ranking.method.meaning,
              kind: "bar",
              sortBy: (row) => row.value,
              cell: ({ value, error, group }) =>
                group ? (
                  <Alone value={value} />
                ) : (
                  <Bar value={value} error={error} range={range} tone={origin} />
                ),
            },
            {
              title: "Share",
              kind: "number",
              cell: (row) => !row.group && formatShare(row.share),
              sortBy: (row) => row.share,
            },
            all.some((row) => row.direction) && {
              title: "As it rises",
              hint: DIRECTION_HINT,
              cell: (row) => <DirectionMark of={row.direction} />,
              sortBy: (row) => row.direction,
            },
            ranking.steps.length > 1 && {
              title: "Over time",
              cell: ({ series }) =>
                series && <Sparkline steps={ranking.steps} values={series.values} current={index} />,
            },
            !!measurement &&
              origin === "estimated" && {
                title: `Measured${sameStep ? "" : atStep(model, measurement.step)}`,
                hint: "How far the output moves (root mean square) when the feature is shuffled in real rows.",
                kind: "bar",
                sortBy: (row) => row.measured?.output_shift,
                cell: ({ measured, group }) =>
                  group ? (
                    <Alone value={measured?.output_shift} />
                  ) : (
                    <Bar
                      value={measured?.output_shift}
                      error={measured?.output_shift_error}
                      range={measuredRange}
                      tone="measured"
                    />
                  ),
              },
            !!measurement?.loss && {
              title: "On data",
              cell: (row) => (
                <>
                  <Verdict of={row.measured} />
                  {!row.group && <Correlated of={row.measured} />}
                </>
              ),
              sortBy: (row) => row.measured?.verdict,
            },
            all.some((row) => row.kinds.length > 0) && {
              title: "Kind",
              cell: (row) => row.kinds.join(" + "),
              sortBy: (row) => row.kinds.join(),
            },
            all.some((row) => row.parameters) && {
              title: "Parameters",
              kind: "number",
              cell: (row) => row.members.length === 0 && formatCount(row.parameters),
              sortBy: (row) => row.parameters,
            },
          ]}
        />
      )}
    </Card>
  );
}
