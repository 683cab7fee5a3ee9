import { max } from "d3-array";
import { useMemo } from "preact/hooks";
import type { FeatureSeries, Measurement } from "../../api/types";
import { Sparkline } from "../../charts/Sparkline";
import { formatCount } from "../../lib/format";
import { indexAt } from "../../lib/steps";
import type { Curves } from "../../ranking/curves";
import { place } from "../../state/place";
import { Card } from "../../ui/Card";
import { FeatureLink } from "../../ui/Link";
import { Notes } from "../../ui/messages";
import { Table } from "../../ui/Table";
import { learningOf } from "./learning";

const NO_RISE =
  "“No rise”: it mattered as much at the first checkpoint, so it was learned before that, or never. Random initial weights give noise some importance too.";
const WITHOUT_SIGNAL = ["not_useful", "memorised", "constant"];

interface Props {
  unit: string;
  curves: Curves;
  /** Those of the curves to list. */
  features: FeatureSeries[];
  /** The newest, which tells a feature that was learned from noise that was fitted. */
  measurement?: Measurement;
}

export function LearnedCard({ unit, curves, features, measurement }: Props) {
  const { steps } = curves;
  const rows = useMemo(() => {
    const largest = max(curves.features, ({ values }) => Math.abs(values.at(-1) ?? 0)) ?? 0;
    const verdicts = new Map(measurement?.features.map(({ name, verdict }) => [name, verdict]));
    return features.map((series) => {
      const verdict = WITHOUT_SIGNAL.find((each) => each === verdicts.get(series.name));
      const found = verdict?.replace("_", " ") ?? learningOf(series, steps, largest);
      const [half, most] = typeof found === "string" ? [] : [steps[found.half], steps[found.most]];
      return { ...series, half, most, remark: typeof found === "string" ? found : undefined };
    });
  }, [curves, features, measurement]);
  const current = indexAt(steps, place.value.step);
  const when = (step?: number) =>
    step !== undefined && `${step === steps[0] ? "≤ " : ""}${formatCount(step)}`;
  return (
    <Card
      title="When it was learned"
      subtitle={`The first ${unit} at which importance had come 50% and 90% of the way to its last value`}
      rows={() =>
        rows.map(({ name, half, most, remark }) => ({
          feature: name,
          reached_50: half,
          reached_90: most,
          remark,
        }))
      }
    >
      <Table
        rows={rows}
        pageSize={20}
        columns={[
          {
            title: "Feature",
            kind: "name",
            cell: (row) => <FeatureLink name={row.name} />,
            sortBy: (row) => row.name,
          },
          {
            title: "Over time",
            cell: (row) => <Sparkline steps={steps} values={row.values} current={current} />,
          },
          {
            title: "50%",
            kind: "number",
            cell: (row) => when(row.half) || <span class="remark">{row.remark}</span>,
            sortBy: (row) => row.half,
          },
          { title: "90%", kind: "number", cell: (row) => when(row.most), sortBy: (row) => row.most },
        ]}
      />
      <Notes notes={rows.some(({ remark }) => remark === "no rise") ? [NO_RISE] : []} />
    </Card>
  );
}
