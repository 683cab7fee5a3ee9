import { format } from "d3-format";
import { Bar } from "../../charts/Bar";
import { barPicture } from "../../charts/barPicture";
import { formatCount, formatNumber, formatShare, formatSigned } from "../../lib/format";
import { barRange } from "../../lib/range";
import { matcher } from "../../lib/search";
import { bind, place } from "../../state/place";
import { Card } from "../../ui/Card";
import { Search, Segments } from "../../ui/controls";
import { FeatureLink } from "../../ui/Link";
import { Badge, Figures, NoMatch } from "../../ui/messages";
import { Table } from "../../ui/Table";
import type { Difference } from "./differences";

const NAMED = 3;
const MEASURES = [
  ["share", "Share"],
  ["value", "Importance"],
] as const;

function listed(rows: Difference[]): string {
  const more = rows.length > NAMED ? ` and ${formatCount(rows.length - NAMED)} more` : "";
  return (
    rows
      .slice(0, NAMED)
      .map(({ name }) => name)
      .join(", ") + more || "none"
  );
}

const formatPoints = (change: number | null) =>
  change === null ? formatNumber(null) : `${format("+.1f")(change * 100)} pt`;
const isNew = (row: Difference) => row.before === undefined;
const isGone = (row: Difference) => row.after === undefined;

export function DifferencesCard({ all, subtitle }: { all: Difference[]; subtitle: string }) {
  const { search, by } = place.value;
  const matches = matcher(search);
  const rows = all.filter(({ name }) => matches(name));
  const write = by === "share" ? formatShare : formatNumber;
  const levels = barRange(all.flatMap(({ before, after }) => [before, after]));
  const changes = barRange(all.map(({ change }) => change));
  const side = (title: string, key: "before" | "after") => ({
    title,
    kind: "bar" as const,
    sortBy: (row: Difference) => row[key],
    cell: (row: Difference) => (
      <Bar
        value={row[key]}
        range={levels}
        text={write(row[key])}
        tone={key === "before" ? "faint" : "estimated"}
      />
    ),
  });
  const controls = (
    <>
      <Search label="Search features" {...bind("search")} />
      <Segments label="Compare by" options={MEASURES} {...bind("by")} />
    </>
  );
  return (
    <Card
      id="differences"
      title="What changed"
      subtitle={subtitle}
      controls={controls}
      rows={() =>
        rows.map(({ rankBefore, rankAfter, ...row }) => ({
          ...row,
          rank_before: rankBefore,
          rank_after: rankAfter,
        }))
      }
      chart={() => barPicture(rows.map(({ name, change }) => ({ name, value: change })))}
    >
      <div class="movers">
        <Figures
          figures={{
            Rose: listed(all.filter(({ change }) => (change ?? 0) > 0)),
            Fell: listed(all.filter(({ change }) => (change ?? 0) < 0).reverse()),
            ...(all.some(isNew) && { New: listed(all.filter(isNew)) }),
            ...(all.some(isGone) && { Gone: listed(all.filter(isGone)) }),
          }}
        />
      </div>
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
              cell: (row) => (
                <>
                  {isGone(row) ? row.name : <FeatureLink name={row.name} />}{" "}
                  {isNew(row) && <Badge tone="good">new</Badge>}
                  {isGone(row) && <Badge tone="plain">gone</Badge>}
                </>
              ),
            },
            side("Before", "before"),
            side("After", "after"),
            {
              title: "Change",
              kind: "bar",
              sortBy: (row) => row.change,
              cell: ({ change }) => (
                <Bar
                  value={change}
                  range={changes}
                  text={by === "share" ? formatPoints(change) : formatSigned(change)}
                />
              ),
            },
            {
              title: "Rank",
              kind: "number",
              sortBy: (row) => row.rankAfter,
              cell: (row) => `${formatCount(row.rankBefore)} → ${formatCount(row.rankAfter)}`,
            },
          ]}
        />
      )}
    </Card>
  );
}
