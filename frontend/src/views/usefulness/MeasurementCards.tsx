import type { Measurement } from "../../api/types";
import { formatCount, formatNumber, plural } from "../../lib/format";
import { Card } from "../../ui/Card";
import { Figures, Notes, Prose } from "../../ui/messages";
import { MeasuredCard } from "./MeasuredCard";

/** `when` places the measurement, as in " at epoch 12". */
export function MeasurementCards({ measurement, when }: { measurement: Measurement; when: string }) {
  const { advice, loss, baseline_loss, rows, repeats, features, groups, notes } = measurement;
  const figure = loss ? "Loss increase" : "Output shift";
  const noAdvice = loss
    ? "These rows single out nothing to drop."
    : "Without a label, rows show what moves the output but not what helps. Add `--featimp_label` to find out.";
  return (
    <>
      <Card id="advice" title="What could be dropped" subtitle={`Measured on ${plural(rows, "row")}${when}`}>
        <div class="advice-line">
          <p class="lead">
            <Prose text={advice?.message ?? noAdvice} />
          </p>
          <Figures
            figures={{
              ...(advice && { "Parameters saved": formatCount(advice.parameters_saved) }),
              ...(loss && { [`Loss (${loss})`]: formatNumber(baseline_loss, 4) }),
            }}
          />
        </div>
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
    </>
  );
}
