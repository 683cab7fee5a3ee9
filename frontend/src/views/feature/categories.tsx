import type { Category } from "../../api/types";
import { update } from "../../state/place";
import { Badge } from "../../ui/messages";

/** One part of one feature at one checkpoint. */
export interface PartQuery {
  model: string;
  feature: string;
  part: number;
  step: number;
}

export function categoryName({ label, row }: Category): string {
  return label === null ? `row ${row}` : label.trim() ? label : JSON.stringify(label);
}

export const isDoubtful = ({ state }: Category) => state === "rare" || state === "untrained";

/** With `selectable`, pressing the name shows the category's neighbours. */
export function CategoryName({ category, selectable }: { category: Category; selectable: boolean }) {
  const name = categoryName(category);
  return (
    <>
      {selectable ? (
        <button
          type="button"
          class="quiet-link"
          title="Show its nearest neighbours"
          onClick={() => update({ category: category.row })}
        >
          {name}
        </button>
      ) : (
        name
      )}{" "}
      {isDoubtful(category) && <Badge tone="plain">{category.state}</Badge>}
    </>
  );
}
