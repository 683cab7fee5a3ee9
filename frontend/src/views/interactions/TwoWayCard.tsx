import { mean } from "d3-array";
import { useLiveRoute } from "../../api/hooks";
import type { Axis, ModelView, TwoWay } from "../../api/types";
import { formatNumber, formatSigned } from "../../lib/format";
import { OutputPicker } from "../../ranking/MethodPicker";
import { bind, place } from "../../state/place";
import { Card } from "../../ui/Card";
import { Segments } from "../../ui/controls";
import { Loaded } from "../../ui/Loaded";
import { rawOutputOf, sourceFacts } from "../SourceNote";
import { valueText } from "../whatif/values";
import { HeatGrid } from "./HeatGrid";

const axisOf = ({ feature, values }: Axis) => ({ title: feature, names: values.map(valueText) });

/** A number rises upwards, as on any chart. */
function upright(found: TwoWay): TwoWay {
  const { down, outputs, interaction } = found;
  if (!down.is_number) return found;
  const turned = { ...down, values: down.values.toReversed() };
  return { ...found, down: turned, outputs: outputs.toReversed(), interaction: interaction.toReversed() };
}

function cellsOf({ across, down, outputs, interaction }: TwoWay) {
  return down.values.flatMap((second, row) =>
    across.values.map((first, column) => ({
      across: first,
      down: second,
      mean_output: outputs[row]?.[column],
      interaction: interaction[row]?.[column],
    })),
  );
}

function Grid({ found, alone }: { found: TwoWay; alone: boolean }) {
  const { across, down, outputs, interaction } = upright(found);
  return (
    <HeatGrid
      label={`The output as ${across.feature} and ${down.feature} vary`}
      across={axisOf(across)}
      down={axisOf(down)}
      cells={alone ? interaction : outputs}
      centre={alone ? 0 : mean(outputs.flat())}
      describe={(row, column) => ({
        title: `${across.feature} = ${valueText(across.values[column])}, ${down.feature} = ${valueText(down.values[row])}`,
        lines: [
          { name: "Mean raw output", value: formatNumber(outputs[row]?.[column]) },
          { name: "Of which the interaction", value: formatSigned(interaction[row]?.[column]) },
        ],
      })}
    />
  );
}

interface Props {
  model: ModelView;
  step: number;
  pair: [string, string];
}

export function TwoWayCard({ model, step, pair: [across, down] }: Props) {
  const { output, kind } = place.value;
  const answer = useLiveRoute("two_way", { model: model.id, step, across, down, output: output ?? 0 });
  const found = answer.data;
  const name = found ? rawOutputOf(found.output_names, found.output) : "raw output";
  const alone = kind !== "output";
  return (
    <Card
      id="two-way"
      title={`${across} × ${down}`}
      subtitle={
        alone
          ? `What the two add to the ${name} together, beyond their separate effects`
          : `The mean ${name} when every row is given both values`
      }
      controls={
        <>
          <Segments
            label="Show"
            options={[
              ["", "Interaction"],
              ["output", "Output"],
            ]}
            {...bind("kind")}
          />
          <OutputPicker outputs={found?.output_names ?? []} />
        </>
      }
      rows={() => (found ? cellsOf(found) : [])}
      context={
        found
          ? {
              across_feature: across,
              down_feature: down,
              ...sourceFacts(found.source, found.output_names[found.output]),
            }
          : {}
      }
      chart
    >
      <Loaded from={answer}>{(found) => <Grid found={found} alone={alone} />}</Loaded>
    </Card>
  );
}
