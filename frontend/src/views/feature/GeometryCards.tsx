import { useEffect } from "preact/hooks";
import { useLiveRoute } from "../../api/hooks";
import { Bar } from "../../charts/Bar";
import { WithFacts } from "../../export/facts";
import { formatNumber } from "../../lib/format";
import { barRange } from "../../lib/range";
import { place } from "../../state/place";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Empty } from "../../ui/messages";
import { Table } from "../../ui/Table";
import { CategoryName, categoryName, type PartQuery } from "./categories";
import { Projection } from "./Projection";
import { Spectrum } from "./Spectrum";

function NeighboursCard({ query, row }: { query: PartQuery; row: number }) {
  const answer = useLiveRoute("neighbours", { ...query, row });
  // The projection holds only some categories, and the list's page may have been turned since.
  const named = useLiveRoute("categories", {
    ...query,
    output: place.value.output ?? 0,
    search: `row ${row}`,
  });
  const category = named.data?.categories.find((each) => each.row === row);
  const name = category ? categoryName(category) : named.pending ? "…" : `row ${row}`;
  const arrived = answer.data !== null;
  useEffect(() => {
    document.getElementById("neighbours")?.scrollIntoView({ block: "nearest" });
  }, [row, arrived]);
  const range = barRange([1, ...(answer.data ?? []).map((each) => each.similarity)]);
  return (
    <Card
      id="neighbours"
      title={`Nearest to ${name}`}
      rows={() => (answer.data ?? []).map(({ category, similarity }) => ({ ...category, similarity }))}
    >
      <Loaded from={answer}>
        {(neighbours) =>
          neighbours.length === 0 ? (
            <Empty title="No neighbours">Pick a category that training looked up.</Empty>
          ) : (
            <Table
              rows={neighbours}
              columns={[
                {
                  title: "Category",
                  kind: "name",
                  cell: (each) => <CategoryName category={each.category} selectable />,
                },
                {
                  title: "Cosine similarity",
                  kind: "bar",
                  cell: (each) => <Bar value={each.similarity} range={range} />,
                },
              ]}
            />
          )
        }
      </Loaded>
    </Card>
  );
}

export function GeometryCards({ query }: { query: PartQuery }) {
  const answer = useLiveRoute("geometry", query);
  const geometry = answer.data;
  const { category } = place.value;
  return (
    <WithFacts facts={{ feature: query.feature, search: null }}>
      <div class="stack" id="geometry">
        <Card
          title="Projection"
          subtitle={`First two principal components${geometry?.approximate ? ", from a sample of rows" : ""}`}
          rows={() => (geometry?.projection ?? []).map(({ category, x, y }) => ({ ...category, x, y }))}
          chart
        >
          <Loaded from={answer}>{({ projection }) => <Projection rows={projection} />}</Loaded>
          <p class="caption">
            Hollow dots are rare or untrained. Pick a category to see its nearest neighbours.
          </p>
        </Card>
        {category !== null && <NeighboursCard query={query} row={category} />}
        {geometry && geometry.spectrum.length > 0 && (
          <Card
            title="Spectrum"
            subtitle={`Variance by component; effective rank ${formatNumber(geometry.effective_rank, 2)} of ${geometry.width}`}
            rows={() => geometry.spectrum.map((share, i) => ({ component: i + 1, share }))}
            chart
          >
            <Spectrum shares={geometry.spectrum} />
          </Card>
        )}
      </div>
    </WithFacts>
  );
}
