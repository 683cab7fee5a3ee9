import type { FeatureSeries, ImportanceSeries, ModelView } from "../api/types";
import { capitalized } from "../lib/format";
import { Badge, Notes, Prose } from "../ui/messages";
import { seriesAt } from "./standings";
import { originOf } from "./wording";

type Level = FeatureSeries["trust"];

const ORIGINS = { estimated: "Estimated from the checkpoint", measured: "Measured during training" };

export function Trust({ level }: { level: Level }) {
  return <span class={`trust ${level}`}>{capitalized(level)} trust</span>;
}

/** What every feature's figure rests on, if that is the same for all, so that it is said once. */
export function commonBasis({ features }: ImportanceSeries, index: number): string | undefined {
  const [first, ...others] = features.map((series) => seriesAt(series, index));
  return others.every(({ basis, trust }) => basis === first?.basis && trust === first.trust)
    ? first?.basis
    : undefined;
}

/** What one feature's figure rests on. High trust is the usual case, so only its disc shows. */
export function Basis({ series: { trust, basis } }: { series: FeatureSeries }) {
  return (
    <small title={`${capitalized(trust)} trust: ${basis}`}>
      <span class={`trust ${trust}`}>
        <span class={trust === "high" ? "unseen" : undefined}>{trust} trust: </span>
      </span>
      {basis}
    </small>
  );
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
  const basis = commonBasis(ranking, index);
  return (
    <div class="method">
      <p>
        <Badge tone={origin}>{ORIGINS[origin]}</Badge> {trust && <Trust level={trust} />}{" "}
        {basis && <span class="caption">· {basis}</span>}
      </p>
      <Notes icon={trust === "low" ? "alarm" : "note"} notes={ranking.notes[index] ?? []} />
      <p>
        <Prose text={ranking.method.meaning} /> <span class="muted">{ranking.method.caveat}</span>
      </p>
    </div>
  );
}
