import type { WhatIf } from "../../api/types";
import { Bar } from "../../charts/Bar";
import { formatNumber, formatShare } from "../../lib/format";
import { barRange } from "../../lib/range";
import { sortedBy } from "../../lib/sort";
import { OutputPicker } from "../../ranking/MethodPicker";
import { Card } from "../../ui/Card";
import { Figures, Notes } from "../../ui/messages";
import { Table } from "../../ui/Table";
import { outputSuffix, SourceNote } from "../SourceNote";

interface Props {
  now: WhatIf;
  /** The answer for the row as it is in the file, if it has been changed. */
  before: WhatIf | null;
  when: string;
}

function Moved({
  now,
  before,
  write,
}: {
  now?: number | null;
  before?: number | null;
  write: typeof formatShare;
}) {
  return (
    <>
      {write(now)}{" "}
      {now != null && before != null && (
        <small>
          {now === before ? "unchanged" : `${now > before ? "up" : "down"} from ${write(before)}`}
        </small>
      )}
    </>
  );
}

export function PredictionCard({ now, before, when }: Props) {
  const { explained, probabilities } = now;
  const outputs = now.outputs.map((output, i) => ({
    name: now.output_names[i] ?? String(i),
    output,
    probability: probabilities?.[i],
  }));
  const several = outputs.length > 1;
  const figureOf = (row: (typeof outputs)[number]) => (probabilities ? row.probability : row.output);
  const range = barRange(outputs.map(figureOf));
  return (
    <Card
      id="prediction"
      title="Prediction"
      subtitle={`The model's answer${outputSuffix(now.output_names, explained)}${when}`}
      controls={several && <OutputPicker outputs={now.output_names} overall="Highest" />}
      rows={() => outputs}
    >
      <div class="headline" aria-live="polite">
        <Figures
          figures={{
            ...(probabilities && {
              Probability: (
                <Moved
                  now={probabilities[explained]}
                  before={before?.probabilities?.[explained]}
                  write={formatShare}
                />
              ),
            }),
            [probabilities ? "Raw output (logit)" : "Output"]: (
              <Moved
                now={now.outputs[explained]}
                before={before?.outputs[explained]}
                write={(value) => formatNumber(value, 4)}
              />
            ),
          }}
        />
      </div>
      <Notes icon="alarm" notes={now.warnings} />
      {now.source.origin === "simulated" && <SourceNote source={now.source} />}
      {several && (
        <Table
          rows={sortedBy(outputs, figureOf, true)}
          pageSize={5}
          columns={[
            { title: "Output", kind: "name", cell: (row) => row.name },
            {
              title: probabilities ? "Probability" : "Value",
              kind: "bar",
              cell: (row) => (
                <Bar
                  value={figureOf(row)}
                  range={range}
                  text={probabilities ? formatShare(row.probability) : undefined}
                />
              ),
            },
          ]}
        />
      )}
    </Card>
  );
}
