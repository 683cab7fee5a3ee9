import { useLiveRoute } from "../../api/hooks";
import type { Interactions, ModelView, Pair } from "../../api/types";
import { Bar } from "../../charts/Bar";
import { formatNumber, formatShare } from "../../lib/format";
import { barRange, withError } from "../../lib/range";
import { atStep } from "../../ranking/wording";
import { place, update } from "../../state/place";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/Loaded";
import { Table } from "../../ui/Table";
import { AtCheckpoint } from "../AtCheckpoint";
import type { ModelProps } from "../props";
import { SourceNote, sourceFacts } from "../SourceNote";
import { HeatGrid } from "./HeatGrid";
import { TwoWayCard } from "./TwoWayCard";

const FEATURES_IN_MATRIX = 12;
const STRENGTH = "How far the raw output moves, beyond the sum of their own effects, when both are shuffled";

const holds = ({ features }: Pair, first?: string, second?: string) =>
  first !== second && [first, second].every((name) => features.some((own) => own === name));
const choose = ({ features: [column, partner] }: Pair) => update({ column, partner });
const nameOf = (pair: Pair) => pair.features.join(" × ");

interface Props {
  found: Interactions;
  chosen: Pair;
}

function MatrixCard({ found: { pairs, source }, chosen }: Props) {
  const names = [...new Set(pairs.flatMap((pair) => pair.features))].slice(0, FEATURES_IN_MATRIX);
  const matrix = names.map((first) =>
    names.map((second) => pairs.find((pair) => holds(pair, first, second))),
  );
  return (
    <Card id="matrix" title="Strength of each pair" subtitle={STRENGTH} context={sourceFacts(source)} chart>
      <HeatGrid
        label="The strength of each pair of features"
        across={{ names }}
        down={{ names }}
        cells={matrix.map((line) => line.map((pair) => pair?.strength ?? null))}
        marked={(row, column) => matrix[row]?.[column] === chosen}
        describe={(row, column) => {
          const pair = matrix[row]?.[column];
          if (!pair) return null;
          const lines = [
            { name: "Strength", value: `${formatNumber(pair.strength)} ± ${formatNumber(pair.error, 2)}` },
            { name: "Of the output's variance", value: formatShare(pair.share) },
          ];
          return { title: nameOf(pair), lines, pick: () => choose(pair) };
        }}
      />
    </Card>
  );
}

function PairsTable({ found: { pairs, source }, chosen }: Props) {
  const range = barRange(pairs.flatMap(({ strength, error }) => withError(strength, error)));
  const tone = source.origin === "data" ? "measured" : "estimated";
  return (
    <Table
      rows={pairs}
      pageSize={5}
      marked={(pair) => pair === chosen}
      columns={[
        {
          title: "Pair",
          kind: "name",
          cell: (pair) => (
            <button type="button" class="text-button" onClick={() => choose(pair)}>
              {nameOf(pair)}
            </button>
          ),
        },
        {
          title: "Strength",
          hint: STRENGTH,
          kind: "bar",
          cell: ({ strength, error, is_notable }) => (
            <Bar value={strength} error={error} range={range} tone={is_notable ? tone : "faint"} />
          ),
        },
        { title: "Of the variance", kind: "number", cell: (pair) => formatShare(pair.share) },
      ]}
    />
  );
}

function Pairs({ model, step }: { model: ModelView; step: number }) {
  const { column, partner } = place.value;
  const answer = useLiveRoute("interactions", { model: model.id, step });
  return (
    <Loaded from={answer}>
      {(found) => {
        const chosen = found.pairs.find((pair) => holds(pair, column, partner)) ?? found.pairs[0];
        return (
          <div class="stack">
            <Card
              id="interactions"
              title="Interactions"
              subtitle={`Pairs of features where the effect of one depends on the other${atStep(model, step)}`}
              rows={() =>
                found.pairs.map(({ features: [first, second], ...figures }) => ({
                  first,
                  second,
                  ...figures,
                }))
              }
              context={{ additive_share: found.additive_share, ...sourceFacts(found.source) }}
            >
              <p class="lead">{found.summary}</p>
              <SourceNote source={found.source} />
              {chosen && <PairsTable found={found} chosen={chosen} />}
            </Card>
            {chosen && (
              <div class="split">
                <MatrixCard found={found} chosen={chosen} />
                <TwoWayCard model={model} step={step} pair={chosen.features} />
              </div>
            )}
          </div>
        );
      }}
    </Loaded>
  );
}

export function InteractionsView({ model }: ModelProps) {
  return (
    <AtCheckpoint model={model} what="Finding interactions">
      {(step) => <Pairs model={model} step={step} />}
    </AtCheckpoint>
  );
}
