import { formatCount } from "../lib/format";
import { place, update } from "../state/place";
import { IconButton } from "./controls";

interface Paging {
  offset: number;
  size: number;
  total: number;
  onChange: (offset: number) => void;
}

/** The offset of a list's open page, which the address keeps under the list's name. */
export function pageOf(list: string, size: number): Omit<Paging, "total"> {
  const { [list]: page = 1, ...others } = place.value.pages;
  const onChange = (offset: number) =>
    update({ pages: offset > 0 ? { ...others, [list]: offset / size + 1 } : others });
  return { offset: (page - 1) * size, size, onChange };
}

/** The items of the open page, and the props of its pager. A view's lists are told apart by their sizes. */
export function usePage<T>(items: T[], size: number): [T[], Paging] {
  const paging = pageOf(`${size}of${items.length}`, size);
  const offset = paging.offset < items.length ? paging.offset : 0;
  return [items.slice(offset, offset + size), { ...paging, offset, total: items.length }];
}

export function Pager({ offset, size, total, onChange }: Paging) {
  if (total <= size) return null;
  const end = Math.min(total, offset + size);
  return (
    <div class="pager">
      {formatCount(offset + 1)}–{formatCount(end)} of {formatCount(total)}
      <IconButton
        icon="previous"
        label="Previous page"
        disabled={offset === 0}
        onClick={() => onChange(offset - size)}
      />
      <IconButton icon="next" label="Next page" disabled={end === total} onClick={() => onChange(end)} />
    </div>
  );
}
