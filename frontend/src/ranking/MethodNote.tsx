import type { FeatureSeries, ImportanceSeries, ModelView } from "../api/types";
import { capitalized } from "../lib/format";
import { Badge, Notes } from "../ui/messages";
import { originOf } from "./useRanking";

type Level = FeatureSeries["trust"];

const ORIGINS = { estimated: "Estimated from the checkpoint", measured: "Measured during training" };

export function Trust({ level }: { level: Level }) {
  return <span class={`trust ${level}`}>{capitalized(level)} trust</span>;
}

/** Says what the figures are, how far they hold, and where they mislead. */
export function MethodNote({
  model,
  ranking,
  index,
}: {
  model: ModelView;
  ranking: ImportanceSeries;
  index: number;
}) {
  const origin = originOf(model);
  const trust = ranking.trust[index];
  return (
    <div class="method">
      <p>
        <Badge tone={origin}>{ORIGINS[origin]}</Badge> {trust && <Trust level={trust} />}
      </p>
      <p>
        {ranking.method.meaning} <span class="muted">{ranking.method.caveat}</span>
      </p>
      <Notes notes={ranking.notes[index] ?? []} />
    </div>
  );
}
