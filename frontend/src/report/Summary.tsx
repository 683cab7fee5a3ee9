import type { Highlight, ModelPage, ModelReport } from "../api/types";
import { Bar } from "../charts/Bar";
import { formatCount, formatShare, plural } from "../lib/format";
import { barRange } from "../lib/range";
import { Findings } from "../ranking/Findings";
import { type Entry, entriesAt } from "../ranking/ties";
import { Card } from "../ui/Card";
import { Prose } from "../ui/messages";
import { Table } from "../ui/Table";
import { Curves } from "./Curves";
import { reliances } from "./reliances";

const MOST_FEATURES = 6;
const NAMED = 3;

const WAYS = {
  up: "higher values raise it",
  down: "higher values lower it",
  mixed: "it goes up and down",
};
const TRUST = {
  high: "The saved model says much about its training data, so the order is likely right and each share within a factor of two.",
  medium: "Parts of the training data had to be assumed, so take the order as a guide and not the shares.",
  low: "Much had to be assumed, so take this as a first hint only. The notes under “The figures” say why.",
};

const joined = (names: string[]) => new Intl.ListFormat("en").format(names);

function wayOf({ direction, highest, lowest }: Highlight): string {
  if (direction) return WAYS[direction];
  const quoted = (names: string[]) => joined(names.map((name) => `“${name}”`));
  const ends = [
    highest.length > 0 && `highest for ${quoted(highest)}`,
    lowest.length > 0 && `lowest for ${quoted(lowest)}`,
  ];
  return ends.filter(Boolean).join("; ") || "no direction can be told";
}

const within = (entry: Entry, highlights: Highlight[]) =>
  highlights.filter(({ feature }) => [entry.name, ...entry.members].includes(feature));

function Way({ entry, highlights }: { entry: Entry; highlights: Highlight[] }) {
  return within(entry, highlights).map((each) => (
    <div key={each.feature} class="way">
      {entry.members.length > 0 && `${each.feature}: `}
      {wayOf(each)}
    </div>
  ));
}

function CouldGo({ measurement }: Pick<ModelReport, "measurement">) {
  if (!measurement?.loss) {
    return (
      <Prose text="Only real cases with known outcomes can show that. Make this report again with `--data` and `--label`." />
    );
  }
  const names = measurement.advice?.features ?? [];
  if (names.length === 0) return <p>These cases show nothing that is safe to leave out.</p>;
  const shown = names.length > 8 ? [...names.slice(0, 8), `${names.length - 8} more`] : names;
  return (
    <p>
      On these cases, the model would do about as well without <b>{joined(shown)}</b>. Train it again without{" "}
      {names.length > 1 ? "them" : "that"} to be sure.
    </p>
  );
}

/** The report's first screen, for someone who does not train models. */
export function Summary({
  page: { importance, highlights },
  report,
}: {
  page: ModelPage;
  report: ModelReport;
}) {
  const { measurement, findings, step, trust } = report;
  const index = step === null ? importance.steps.length - 1 : importance.steps.indexOf(step);
  const all = reliances(entriesAt(importance, index, measurement ?? undefined), measurement !== null);
  const rows = all.slice(0, MOST_FEATURES);
  const range = barRange(rows.map(({ share }) => share));
  const output = highlights.find(({ curve }) => curve)?.curve?.output_names[0];
  const shown = rows.flatMap((row) => within(row, highlights));
  const leading = rows
    .slice(0, NAMED)
    .map(({ name, members }) => (members.length > 0 ? `${name} together` : name));
  return (
    <>
      <Card id="summary" title="What the model relies on">
        <p class="lead">
          {rows.length > 0
            ? `Its predictions depend most on ${leading.join(", then on ")}.`
            : "No feature could be scored, or none moves the prediction."}
        </p>
        {rows.length > 0 && (
          <Table
            rows={rows}
            columns={[
              { title: "Feature", kind: "name", cell: (row) => row.name },
              {
                title: "Share of the influence",
                kind: "bar",
                cell: ({ share }) => (
                  <Bar
                    value={share}
                    range={range}
                    text={formatShare(share)}
                    tone={measurement ? "measured" : "estimated"}
                  />
                ),
              },
              highlights.length > 0 && {
                title: `Effect on the prediction${output?.includes(": ") ? ` of ${output}` : ""}`,
                cell: (row) => <Way entry={row} highlights={highlights} />,
              },
            ]}
          />
        )}
        {all.length > rows.length && (
          <p class="caption">The other {formatCount(all.length - rows.length)} are under “The figures”.</p>
        )}
      </Card>
      <Findings findings={findings} />
      <div class="split">
        <Card title="What could go">
          <CouldGo measurement={measurement} />
        </Card>
        <Card title="How far to trust this">
          <div class="plain-words">
            {measurement ? (
              <p>
                It was measured by running the model on {plural(measurement.rows, "real case")}, and holds for
                cases like those.
                {measurement.notes.length > 0 && " Notes on these cases stand under “The figures”."}
              </p>
            ) : (
              <p>
                <b>Trust is {trust}.</b> It was estimated from the saved model, with no real cases.{" "}
                {TRUST[trust]}
              </p>
            )}
            <p>It shows what the model relies on, which need not be what causes the outcome.</p>
          </div>
        </Card>
      </div>
      <Curves curves={shown.flatMap(({ curve }) => curve ?? [])} unit={report.step_unit} />
    </>
  );
}
