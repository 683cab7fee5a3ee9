import { format } from "d3-format";
import type { Comparison, FeatureChange } from "../../api/types";
import { Bar } from "../../charts/Bar";
import { barPicture } from "../../charts/barPicture";
import { capitalized, formatCount, formatNumber, formatShare, formatSigned } from "../../lib/format";
import { barRange } from "../../lib/range";
import { matcher } from "../../lib/search";
import { DirectionMark } from "../../ranking/DirectionMark";
import { Trust } from "../../ranking/MethodNote";
import { listed } from "../../ranking/wording";
import { bind, place } from "../../state/place";
import { Card } from "../../ui/Card";
import { Search, Segments } from "../../ui/controls";
import { FeatureLink } from "../../ui/Link";
import { Badge, Figures, NoMatch, Notes } from "../../ui/messages";
import { Table } from "../../ui/Table";

const MEASURES = [
  ["value", "Importance"],
  ["share", "Share"],
] as const;
const NOISE =
  "A change is within noise if training the same model again could explain it. The thin line shows that much.";
const UNCHANGED: Partial<Record<FeatureChange["outcome"], string>> = {
  within_noise: "within noise",
  tied: "see its group",
  unknown: "not compared",
};

const formatPoints = (change: number) => `${format("+.1f")(change * 100)} pt`;

function Outcome({ of: { outcome, flipped } }: { of: FeatureChange }) {
  const unchanged = UNCHANGED[outcome];
  return (
    <>
      {unchanged ? <span class="muted">{unchanged}</span> : <b>{outcome}</b>}{" "}
      {flipped && <Badge tone="warning">flipped</Badge>}
    </>
  );
}

function Summary({ comparison }: { comparison: Comparison }) {
  const { before, after, is_comparable, features, new_findings, notes } = comparison;
  const hasChanges = features.some(({ change }) => change !== null);
  const lists = (["rose", "fell", "came", "went", "flipped"] as const)
    .filter((name, i) => comparison[name].length > 0 || (i < 2 && hasChanges))
    .map((name) => [capitalized(name), listed(comparison[name]) || "none"]);
  return (
    <>
      <div class="method">
        <p>
          {[before, after].map(({ name, trust, method }, i) => (
            <span key={i} class="side">
              {i ? "After" : "Before"}: <b>{name}</b>
              {!is_comparable && ` (${method.title})`} <Trust level={trust} />
            </span>
          ))}
        </p>
        <Notes icon="alarm" notes={new_findings.map(({ message }) => `New finding: ${message}`)} />
        <Notes notes={notes} />
        {hasChanges && <p class="muted">{NOISE}</p>}
      </div>
      <div class="movers">
        <Figures figures={Object.fromEntries(lists)} />
      </div>
    </>
  );
}

export function DifferencesCard({ comparison }: { comparison: Comparison }) {
  const { before, after, by, output, is_comparable, features } = comparison;
  const matches = matcher(place.value.search);
  const rows = features.filter(({ name }) => matches(name));
  const [write, writeChange] = by === "share" ? [formatShare, formatPoints] : [formatNumber, formatSigned];
  const judged = features.filter(({ outcome }) => outcome !== "tied");
  const levels = barRange(judged.flatMap((row) => [row.before, row.after]));
  const changes = barRange(judged.flatMap(({ change, noise }) => [change, noise, noise && -noise]));
  const side = (key: "before" | "after") =>
    features.some((row) => row[key] !== null) && {
      title: capitalized(key),
      kind: "bar" as const,
      sortBy: (row: FeatureChange) => row[key],
      cell: (row: FeatureChange) => (
        <Bar
          value={row.outcome === "tied" ? null : row[key]}
          range={levels}
          text={write(row[key])}
          tone={key === "before" ? "faint" : "estimated"}
        />
      ),
    };
  const controls = (
    <>
      <Search label="Search features" {...bind("search")} />
      {is_comparable && <Segments label="Compare by" options={MEASURES} {...bind("by")} />}
    </>
  );
  const what = is_comparable ? after.method.title : "Ranks by two different measures";
  return (
    <Card
      id="differences"
      title="What changed"
      subtitle={`${what}${output ? `, output ${output}` : ""}, from ${before.name} to ${after.name}`}
      controls={controls}
      context={{ by, trust_before: before.trust, trust_after: after.trust }}
      rows={() => rows.map((row) => ({ ...row, members: row.members.join(", ") }))}
      chart={() => barPicture(rows.map(({ name, change }) => ({ name, value: change })))}
    >
      <Summary comparison={comparison} />
      {rows.length === 0 ? (
        <NoMatch what="features" />
      ) : (
        <Table
          rows={rows}
          columns={[
            {
              title: "Feature",
              kind: "name",
              sortBy: (row) => row.name,
              cell: ({ name, outcome, members }) => (
                <>
                  {outcome === "went" || members.length > 0 ? (
                    <span>{name}</span>
                  ) : (
                    <FeatureLink name={name} />
                  )}{" "}
                  {outcome === "came" && <Badge tone="good">new</Badge>}
                  {outcome === "went" && <Badge tone="plain">gone</Badge>}
                </>
              ),
            },
            side("before"),
            side("after"),
            features.some(({ change }) => change !== null) && {
              title: "Change",
              hint: "How much its size grew, whatever its sign.",
              kind: "bar",
              sortBy: (row) => row.change,
              cell: ({ change, noise, outcome }) =>
                change !== null && (
                  <div class="change" style={{ "--noise": (noise ?? 0) / (changes[1] - changes[0] || 1) }}>
                    <Bar
                      value={change}
                      range={changes}
                      text={writeChange(change)}
                      tone={outcome === "within_noise" ? "faint" : "estimated"}
                    />
                  </div>
                ),
            },
            { title: "Outcome", sortBy: (row) => row.outcome, cell: (row) => <Outcome of={row} /> },
            features.some((row) => row.direction_after) && {
              title: "As it rises",
              cell: ({ direction_before: old, direction_after: now }) => (
                <>
                  <DirectionMark of={now} />
                  {old && now && old !== now && (
                    <small class="muted was">
                      was: <DirectionMark of={old} />
                    </small>
                  )}
                </>
              ),
            },
            {
              title: "Rank",
              kind: "number",
              sortBy: (row) => row.rank_after,
              cell: (row) =>
                (row.rank_before ?? row.rank_after) &&
                `${formatCount(row.rank_before)} → ${formatCount(row.rank_after)}`,
            },
          ]}
        />
      )}
    </Card>
  );
}
