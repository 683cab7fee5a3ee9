import type { Measurement } from "../../api/types";
import { WithFacts } from "../../export/facts";
import { formatCount, formatNumber, plural } from "../../lib/format";
import { sortedBy } from "../../lib/sort";
import { Card } from "../../ui/Card";
import { Figures, Notes, Prose } from "../../ui/messages";
import { ConditionalCard } from "./ConditionalCard";
import { MeasuredCard } from "./MeasuredCard";

const NAMED_IN_SENTENCE = 8;
const METRICS: Record<string, string> = {
  roc_auc: "ROC AUC",
  average_precision: "average precision",
  accuracy: "accuracy",
  r2: "R²",
};

/** Every feature with the evidence on it, and first those that could go. */
function adviceRows({ advice, features }: Measurement) {
  const rows = features.map(({ name, verdict, loss_increase, loss_increase_error, harm_bound }) => ({
    feature: name,
    advice: advice?.features.includes(name) ? "drop" : "",
    ...{ verdict, loss_increase, loss_increase_error, harm_bound },
  }));
  return sortedBy(rows, (row) => row.advice, true);
}

/** `when` places the measurement, as in " at epoch 12". */
export function MeasurementCards({ measurement, when }: { measurement: Measurement; when: string }) {
  const { advice, loss, baseline_loss, rows, repeats, features, groups, notes, tolerated_harm, metrics } =
    measurement;
  const figure = loss ? "Loss increase" : "Output shift";
  const scores = Object.entries(metrics).map(
    ([name, value]) => ` · ${METRICS[name] ?? name} ${formatNumber(value)}`,
  );
  const noAdvice = loss
    ? "These rows show no feature to be safe to drop."
    : "Without a label, rows show what moves the output but not what helps. Add `--featimp_label` to find out.";
  return (
    <WithFacts facts={{ step: measurement.step, rows, loss }}>
      <Card
        id="advice"
        title="What could be dropped"
        subtitle={`Measured on ${plural(rows, "row")}${when}${scores.join("")}`}
        rows={() => adviceRows(measurement)}
        context={{
          message: advice?.message ?? noAdvice,
          total_parameters_saved: advice?.parameters_saved ?? null,
          total_harm_bound: advice?.harm_bound ?? null,
          tolerated_harm,
          baseline_loss,
        }}
      >
        <div class="advice-line">
          <p class="lead">
            <Prose text={advice?.message ?? noAdvice} />
          </p>
          <Figures
            figures={{
              ...(advice && { "Parameters saved": formatCount(advice.parameters_saved) }),
              ...(loss && { [`Loss (${loss})`]: formatNumber(baseline_loss, 4) }),
              ...(tolerated_harm !== null && { Tolerance: formatNumber(tolerated_harm, 2) }),
            }}
          />
        </div>
        {advice && advice.features.length > NAMED_IN_SENTENCE && (
          <details>
            <summary>All {plural(advice.features.length, "feature")}</summary>
            <p>{advice.features.join(", ")}</p>
          </details>
        )}
        <Notes notes={notes} />
      </Card>
      <MeasuredCard
        title="Each feature shuffled alone"
        subtitle={`${figure}, measured over ${plural(repeats, "shuffle")}${when}`}
        measurement={measurement}
        rows={features}
      />
      {groups.length > 0 && (
        <MeasuredCard
          title="Groups shuffled together"
          subtitle="Correlated columns mislead when shuffled alone, so they are also scored as one"
          measurement={measurement}
          rows={groups}
        />
      )}
      <ConditionalCard measurement={measurement} />
    </WithFacts>
  );
}
