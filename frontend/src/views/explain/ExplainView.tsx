import { useLiveRoute } from "../../api/hooks";
import type { Beeswarm, ModelView } from "../../api/types";
import { formatNumber, plural } from "../../lib/format";
import { OutputPicker } from "../../ranking/MethodPicker";
import { atStep } from "../../ranking/wording";
import { destination, place } from "../../state/place";
import { Card } from "../../ui/Card";
import { Link } from "../../ui/Link";
import { Loaded } from "../../ui/Loaded";
import { Predicting } from "../Predicting";
import type { ModelProps } from "../props";
import { rawOutputOf, SourceNote, sourceFacts } from "../SourceNote";
import { valueText } from "../whatif/values";
import { BeeswarmChart } from "./BeeswarmChart";

function dotsOf({ rows, features }: Beeswarm) {
  return features.flatMap(({ feature, values, contributions }) =>
    rows.map((row, i) => ({
      row: row + 1,
      feature,
      value: valueText(values[i]),
      contribution: contributions[i],
    })),
  );
}

function SwarmCard({ swarm, when }: { swarm: Beeswarm; when: string }) {
  const { rows, baseline, output, output_names, others, source } = swarm;
  const open = (row: number, column: string) => {
    const explained = output_names.length > 1 ? output : null;
    place.value = destination({ view: "whatif", row, changes: {}, column, output: explained });
    scrollTo(0, 0);
  };
  return (
    <Card
      id="beeswarm"
      title="Contributions in each row"
      subtitle={`How far each feature moves the ${rawOutputOf(output_names, output)} from the average row's, ${formatNumber(baseline)}, in ${plural(rows.length, "row")}${when}`}
      controls={<OutputPicker outputs={output_names} />}
      rows={() => dotsOf(swarm)}
      context={{ baseline, ...sourceFacts(source, output_names[output]) }}
      chart
    >
      <SourceNote source={source} />
      <p class="caption swarm-key">
        <span>
          Each dot is a row. Click one to open it in <Link to={{ view: "whatif" }}>What if</Link>.
        </span>
        <span>
          The feature's value: low <i /> high; grey for a category
        </span>
      </p>
      <BeeswarmChart swarm={swarm} onPick={open} />
      {others > 0 && <p class="caption">Left out: {plural(others, "weaker feature")}.</p>}
    </Card>
  );
}

function Swarm({ model, step }: { model: ModelView; step: number }) {
  const answer = useLiveRoute("beeswarm", { model: model.id, step, output: place.value.output ?? 0 });
  return <Loaded from={answer}>{(swarm) => <SwarmCard swarm={swarm} when={atStep(model, step)} />}</Loaded>;
}

export function ExplainView({ model }: ModelProps) {
  return (
    <Predicting model={model} what="Explaining rows">
      {(step) => <Swarm model={model} step={step} />}
    </Predicting>
  );
}
