import type { RowSource } from "../api/types";
import { Trust } from "../ranking/MethodNote";
import { Badge, Notes } from "../ui/messages";

/** Says whether an answer is about the user's rows or simulated ones, and how far those can be trusted. */
export function SourceNote({ source: { origin, trust, notes } }: { source: RowSource }) {
  if (origin === "data") return <Notes notes={notes} />;
  return (
    <div class="method">
      <p>
        <Badge tone="estimated">On rows simulated from the checkpoint</Badge>{" "}
        {trust && <Trust level={trust} />}{" "}
        <span class="caption">
          · For real rows, start TensorBoard with <code>--featimp_data rows.csv</code>
        </span>
      </p>
      <Notes icon={trust === "low" ? "alarm" : "note"} notes={notes} />
    </div>
  );
}

/** What an export says of the rows and the output. */
export const sourceFacts = ({ origin, trust }: RowSource, output?: string) => ({
  rows_from: origin,
  ...(trust && { trust }),
  ...(output !== undefined && { output }),
});

/** " for tier: gold" where the model has classes or several outputs, and else nothing. */
export function outputSuffix(names: string[], index: number): string {
  const name = names[index] ?? "";
  return names.length > 1 || name.includes(": ") ? ` for ${name}` : "";
}

export const rawOutputOf = (names: string[], index: number) => `raw output${outputSuffix(names, index)}`;
