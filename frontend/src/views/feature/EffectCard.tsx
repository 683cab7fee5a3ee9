import { useLiveRoute } from "../../api/hooks";
import type { EffectCurve, ModelView } from "../../api/types";
import { atStep } from "../../ranking/wording";
import { bind, place } from "../../state/place";
import { Card } from "../../ui/Card";
import { Segments } from "../../ui/controls";
import { Loaded } from "../../ui/Loaded";
import { Notes } from "../../ui/messages";
import { rawOutputOf, SourceNote, sourceFacts } from "../SourceNote";
import { EffectChart, pointsOf } from "./EffectChart";

function reading({ tied_with }: EffectCurve, overTraining: boolean): string {
  const band = overTraining
    ? ""
    : "The band runs from the 10th to the 90th percentile of the rows, and is wide where the effect depends on other features. ";
  const tied = ` It moves together with ${tied_with.join(", ")}, so each row is moved only a little and those local effects are added up.`;
  return `${band}The grey bars show where the rows lie.${tied_with.length > 0 ? tied : ""}`;
}

interface Props {
  model: ModelView;
  feature: string;
  step: number;
}

/** A number's effect over its range: across rows at the slider's step, or over training up to it. */
export function EffectCard({ model, feature, step }: Props) {
  const { output: chosen, kind } = place.value;
  const hasHistory = model.points.some((point) => point.on_disk && point.step < step);
  const query = { model: model.id, feature, step, output: chosen ?? 0 };
  const answer = useLiveRoute("effects", { ...query, over_training: hasHistory && kind === "training" });
  const { curves = [], obstacle } = answer.data ?? {};
  const [last, overTraining] = [curves.at(-1), curves.length > 1];
  if (answer.data && !last && !obstacle) return null;
  const output = last ? rawOutputOf(last.output_names, last.output) : "raw output";
  return (
    <Card
      id="effect"
      title="Effect"
      subtitle={`How far each value of ${feature} moves the ${output} from its mean${overTraining ? ", over training" : atStep(model, last?.step)}`}
      controls={
        last &&
        hasHistory && (
          <Segments
            label="Curves"
            options={[
              ["", "Across rows"],
              ["training", "Over training"],
            ]}
            {...bind("kind")}
          />
        )
      }
      rows={() => curves.flatMap((curve) => pointsOf(curve).map((point) => ({ step: curve.step, ...point })))}
      context={
        last && { feature, method: last.method, ...sourceFacts(last.source, last.output_names[last.output]) }
      }
      chart={!!last}
    >
      <Loaded from={answer}>
        {() =>
          last && (
            <>
              <SourceNote source={last.source} />
              <EffectChart curves={curves} unit={model.step_unit} height={260} />
              <p class="caption">{reading(last, overTraining)}</p>
            </>
          )
        }
      </Loaded>
      <Notes notes={obstacle ? [obstacle] : []} />
    </Card>
  );
}
