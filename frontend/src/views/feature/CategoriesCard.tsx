import { useEffect } from "preact/hooks";
import { fetchReady, type Query } from "../../api/client";
import { useLiveRoute } from "../../api/hooks";
import type { Category, ModelView } from "../../api/types";
import { Bar } from "../../charts/Bar";
import { barPicture } from "../../charts/barPicture";
import type { Row } from "../../export/table";
import { formatNumber, formatShare } from "../../lib/format";
import { barRange } from "../../lib/range";
import { atStep } from "../../ranking/wording";
import { bind, place } from "../../state/place";
import { Card } from "../../ui/Card";
import { Checkbox, Search, Select } from "../../ui/controls";
import { Loaded } from "../../ui/Loaded";
import { NoMatch, Notes } from "../../ui/messages";
import { Pager, pageOf } from "../../ui/Pager";
import { Table } from "../../ui/Table";
import { CategoryName, categoryName, isDoubtful, type PartQuery } from "./categories";

const PAGE_SIZE = 20;
const LARGEST_PAGE = 1000;
const ORDERS = [
  ["effect", "largest effect"],
  ["positive", "raises most"],
  ["negative", "lowers most"],
  ["frequency", "most frequent"],
  ["norm", "longest vector"],
  ["row", "row number"],
] as const;

interface Props {
  model: ModelView;
  query: PartQuery;
  outputs: string[];
  embedded: boolean;
}

async function allCategories(query: Query<"categories">): Promise<Row[]> {
  const rows: Row[] = [];
  for (;;) {
    const page = await fetchReady("categories", { ...query, offset: rows.length, limit: LARGEST_PAGE });
    rows.push(...page.categories.map((category) => ({ ...category })));
    if (page.categories.length < LARGEST_PAGE) return rows;
  }
}

function CategoryTable({ categories, embedded }: { categories: Category[]; embedded: boolean }) {
  const range = barRange(categories.map((category) => category.effect));
  const known = (figure: "effect" | "frequency" | "norm") => categories.some((each) => each[figure] !== null);
  return (
    <Table
      rows={categories}
      marked={({ row }) => row === place.value.category}
      columns={[
        {
          title: "Category",
          kind: "name",
          cell: (each) => <CategoryName category={each} selectable={embedded} />,
        },
        known("effect") && {
          title: "Effect",
          hint: "Mean change of the raw output when the feature takes this value, against its usual mix.",
          kind: "bar",
          cell: (each) => (
            <Bar value={each.effect} range={range} tone={isDoubtful(each) ? "faint" : "estimated"} />
          ),
        },
        known("frequency") && {
          title: "Frequency",
          hint: "Estimated share of training rows.",
          kind: "number",
          cell: (each) => formatShare(each.frequency),
        },
        known("norm") && { title: "Norm", kind: "number", cell: (each) => formatNumber(each.norm) },
      ]}
    />
  );
}

/** The server searches, sorts and pages, so that a million rows cost no more than ten. */
export function CategoriesCard({ model, query, outputs, embedded }: Props) {
  const { search, order, rareLast } = place.value;
  const output = place.value.output ?? 0;
  const listing = { ...query, search, order, output, rare_last: rareLast };
  const paging = pageOf("categories", PAGE_SIZE);
  const answer = useLiveRoute("categories", { ...listing, offset: paging.offset, limit: PAGE_SIZE });
  const shown = answer.data?.categories ?? [];
  const pastTheEnd = paging.offset > 0 && !answer.pending && answer.data?.categories.length === 0;
  useEffect(() => {
    if (pastTheEnd) paging.onChange(0);
  });
  // A method that ranks the outputs as one has no names for them, yet an effect is always on a single one.
  const several = outputs.length > 1 || (answer.data?.outputs ?? 1) > 1;
  const target = several ? `raw output ${outputs[output] ?? output}` : "the raw output";
  return (
    <Card
      id="categories"
      title="Categories"
      subtitle={`Estimated effect of ${query.feature} on ${target}${atStep(model, query.step)}`}
      rows={() => allCategories(listing)}
      context={{
        order: ORDERS.find(([each]) => each === order)?.[1] ?? order,
      }}
      chart={() => barPicture(shown.map((each) => ({ name: categoryName(each), value: each.effect })))}
    >
      <div class="toolbar">
        <Search label="Search categories" {...bind("search")} />
        <Select label="Order" options={ORDERS} {...bind("order")} />
        {order !== "frequency" && order !== "row" && (
          <Checkbox label="Rare ones last" {...bind("rareLast")} />
        )}
      </div>
      <Loaded from={answer}>
        {({ categories, matches, notes }) => (
          <>
            <Notes notes={notes} />
            {matches > 0 && <CategoryTable categories={categories} embedded={embedded} />}
            {matches === 0 && search && <NoMatch what="categories" />}
            <Pager {...paging} total={matches} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
