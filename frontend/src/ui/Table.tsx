import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import { arrangeAs, ShownOrder } from "../export/order";
import { type SortValue, sortedBy } from "../lib/sort";
import { place, update } from "../state/place";
import { Pager, usePage } from "./Pager";

export interface Column<T> {
  title: string;
  hint?: string;
  /** Numbers and bars sort largest first; the rest, smallest first. */
  kind?: "rank" | "name" | "tag" | "number" | "bar";
  cell: (row: T) => ComponentChildren;
  sortBy?: (row: T) => SortValue;
}

interface Props<T> {
  rows: T[];
  /** A false entry leaves a column out. */
  columns: (Column<T> | false)[];
  pageSize?: number;
  marked?: (row: T) => boolean;
}

function Heading<T>({ column: { title, hint, kind, sortBy } }: { column: Column<T> }) {
  const { sort } = place.value;
  const [up, down] = [title, `-${title}`];
  const [first, second] = kind === "number" || kind === "bar" ? [down, up] : [up, down];
  const direction = sort === up ? "ascending" : sort === down ? "descending" : undefined;
  return (
    <th scope="col" class={kind} title={hint} aria-sort={sortBy && direction}>
      {sortBy ? (
        <button type="button" onClick={() => update({ sort: sort === first ? second : first })}>
          {title}
        </button>
      ) : (
        <span>{title}</span>
      )}
    </th>
  );
}

export function Table<T>({ rows, columns: offered, pageSize = 30, marked }: Props<T>) {
  const { sort } = place.value;
  const columns = offered.filter((column) => column !== false);
  const sortBy = columns.find(({ title }) => title === sort.replace(/^-/, ""))?.sortBy;
  const shown = sortBy ? sortedBy(rows, sortBy, sort.startsWith("-")) : rows;
  useContext(ShownOrder).current = arrangeAs(rows, shown);
  const [page, paging] = usePage(shown, pageSize);
  return (
    <>
      <div class="table" style={{ "--bars": columns.filter(({ kind }) => kind === "bar").length }}>
        <table>
          <thead>
            <tr>
              {columns.map((column) => (
                <Heading key={column.title} column={column} />
              ))}
            </tr>
          </thead>
          <tbody>
            {page.map((row, i) => (
              <tr key={i} class={marked?.(row) ? "marked" : undefined}>
                {columns.map(({ title, kind, cell }) => (
                  <td key={title} class={kind}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <Pager {...paging} />
    </>
  );
}
