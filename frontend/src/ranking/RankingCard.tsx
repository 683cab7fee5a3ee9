import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { ImportanceSeries, Measurement, ModelView } from "../api/types";
import { Bar } from "../charts/Bar";
import { barPicture } from "../charts/barPicture";
import { Sparkline } from "../charts/Sparkline";
import { kindsOf } from "../lib/features";
import { capitalized, formatCount, formatShare } from "../lib/format";
import { barRange, withError } from "../lib/range";
import { matcher } from "../lib/search";
import { indexAt } from "../lib/steps";
import { place } from "../state/place";
import { Card } from "../ui/Card";
import { FeatureLink } from "../ui/Link";
import { NoMatch } from "../ui/messages";
import { Table } from "../ui/Table";
import { Basis, commonBasis, MethodNote } from "./MethodNote";
import { standingsAt } from "./standings";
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

/** The ranked table of features at the slider's step. */
export function RankingCard({ model, ranking, measurement, controls }: Props) {
  const { step, search, kind, output } = place.value;
  const index = indexAt(ranking.steps, step);
  const features = useMemo(() => byName(model.features), [model]);
  const measured = byName(measurement?.features);
  const all = standingsAt(ranking, index).map((standing) => ({
    ...standing,
    kinds: kindsOf(features.get(standing.name)),
    parameters: features.get(standing.name)?.parameters,
    measured: measured.get(standing.name),
  }));
  const matches = matcher(search);
  const rows = all.filter((row) => matches(row.name) && (!kind || row.kinds.includes(kind)));
  const range = barRange(all.flatMap(({ value, error }) => withError(value, error)));
  const measuredRange = barRange(
    all.flatMap(({ measured }) => withError(measured?.output_shift, measured?.output_shift_error)),
  );
  const origin = originOf(model);
  const basesDiffer = commonBasis(ranking) === undefined;
  const sameStep = measurement?.step === ranking.steps[index];
  const exported = () =>
    rows.map(({ rank, name, kinds, parameters, value, error, share, series, measured }) => ({
      ...{ rank, feature: name, kind: kinds.join(" + "), parameters, [origin]: value, error, share },
      ...{ trust: series.trust, basis: series.basis },
      ...(measured && {
        measured: measured.output_shift,
        loss_increase: measured.loss_increase,
        verdict: measured.verdict,
      }),
    }));
  const ofOutput = output === null ? "" : `, output ${ranking.outputs[output] ?? output}`;

  return (
    <Card
      id="ranking"
      title="Feature importance"
      subtitle={`${figureName(model, ranking)}${atStep(model, ranking.steps[index])}${ofOutput}`}
      controls={controls}
      rows={exported}
      chart={() => barPicture(rows, `var(--${origin})`)}
    >
      <MethodNote model={model} ranking={ranking} index={index} />
      {rows.length === 0 ? (
        <NoMatch what="features" />
      ) : (
        <Table
          rows={rows}
          columns={[
            { title: "#", kind: "rank", cell: (row) => formatCount(row.rank), sortBy: (row) => row.rank },
            {
              title: "Feature",
              kind: "name",
              sortBy: (row) => row.name,
              cell: ({ name, series }) => (
                <>
                  <FeatureLink name={name} />
                  {basesDiffer && <Basis series={series} />}
                </>
              ),
            },
            {
              title: capitalized(origin),
              hint: ranking.method.meaning,
              kind: "bar",
              sortBy: (row) => row.value,
              cell: ({ value, error }) => <Bar value={value} error={error} range={range} tone={origin} />,
            },
            {
              title: "Share",
              kind: "number",
              cell: (row) => formatShare(row.share),
              sortBy: (row) => row.share,
            },
            ranking.steps.length > 1 && {
              title: "Over time",
              cell: ({ series }) => (
                <Sparkline steps={ranking.steps} values={series.values} current={index} />
              ),
            },
            !!measurement &&
              origin === "estimated" && {
                title: `Measured${sameStep ? "" : atStep(model, measurement.step)}`,
                hint: "How far the output moves (root mean square) when the feature is shuffled in real rows.",
                kind: "bar",
                sortBy: (row) => row.measured?.output_shift,
                cell: ({ measured }) => (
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
                  <Correlated of={row.measured} />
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
              cell: (row) => formatCount(row.parameters),
              sortBy: (row) => row.parameters,
            },
          ]}
        />
      )}
    </Card>
  );
}
