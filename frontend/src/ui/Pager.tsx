import { useState } from "preact/hooks";
import { formatCount } from "../lib/format";
import { IconButton } from "./controls";

interface Paging {
  offset: number;
  size: number;
  total: number;
  onChange: (offset: number) => void;
}

/** An offset into a list, which returns to the top whenever `listing` changes. */
export function useOffset(listing: string): [number, (offset: number) => void] {
  const [state, setState] = useState({ listing, offset: 0 });
  return [state.listing === listing ? state.offset : 0, (offset) => setState({ listing, offset })];
}

/** The items of the current page, and the props of its pager. */
export function usePage<T>(items: T[], size: number, order = ""): [T[], Paging] {
  const [offset, onChange] = useOffset(`${items.length} ${order}`);
  return [items.slice(offset, offset + size), { offset, size, total: items.length, onChange }];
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
