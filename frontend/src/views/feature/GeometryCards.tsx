import { useLiveRoute } from "../../api/hooks";
import type { Geometry } from "../../api/types";
import { Bar } from "../../charts/Bar";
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

function NeighboursCard({
  query,
  row,
  geometry,
}: {
  query: PartQuery;
  row: number;
  geometry: Geometry | null;
}) {
  const answer = useLiveRoute("neighbours", { ...query, row });
  const category = geometry?.projection.find((each) => each.category.row === row)?.category;
  const range = barRange([1, ...(answer.data ?? []).map((each) => each.similarity)]);
  return (
    <Card
      id="neighbours"
      title={`Nearest to ${category ? categoryName(category) : `row ${row}`}`}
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
      {category !== null && <NeighboursCard query={query} row={category} geometry={geometry} />}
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
  );
}
