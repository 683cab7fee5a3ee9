import { useRef, useState } from "preact/hooks";
import { place, update } from "../../state/place";

/**
 * Applies what is typed at once. On the way to a text that makes no sense lie some that do, as "1" does
 * before "1,200", so the row and its changes then go back to what they were before the typing began.
 *
 * `shown` is the value in force. `apply` takes a text, or returns a sentence on why it cannot.
 */
export function useCheckedEdit(shown: string, apply: (text: string) => string | undefined) {
  const now = () => ({ row: place.peek().row, changes: place.peek().changes, shown });
  const before = useRef(now());
  const [fault, setFault] = useState<string>();
  const begin = () => {
    before.current = now();
    setFault(undefined);
  };
  const edit = (text: string) => {
    const found = apply(text);
    if (found) update({ row: before.current.row, changes: before.current.changes });
    setFault(found);
    return !found;
  };
  const complaint = fault && shown === before.current.shown && (
    <small class="complaint" role="alert">
      {fault} {shown ? `${shown} is kept.` : "Nothing is changed."}
    </small>
  );
  return { begin, edit, complaint };
}
