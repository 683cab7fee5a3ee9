import { useMemo } from "preact/hooks";
import { useRoute } from "../../api/hooks";
import type { ModelView } from "../../api/types";
import { TEXT } from "../../charts/colours";
import { LineChart, lineRows } from "../../charts/LineChart";
import { capitalized } from "../../lib/format";
import { contains, type Range } from "../../lib/range";
import { formatStep, stepName } from "../../lib/steps";
import { place, update } from "../../state/place";
import { Card } from "../../ui/Card";
import { plainOptions, Select } from "../../ui/controls";
import { Status, Statuses } from "../../ui/Loaded";
import { Notes } from "../../ui/messages";
import { stepAxisOf, summaryQuery } from "../summaries/tags";
import { useScalars } from "../summaries/useScalars";

interface Props {
  model: ModelView;
  /** That of the charts above and below. */
  axis: {
    unit: string;
    steps: Range;
    nameLength: number;
    restarts: number[];
    current?: number;
    onPick: (step: number) => void;
  };
}

const LIKELY_LOSS = [/^(epoch_|average_)?loss$/i, /loss/i];
/** Greys, so that a run is not taken for one of the features above it. */
const RUN_COLOURS = [TEXT, "#999"];

/** The run's loss, or any other scalar, on the features' step axis. */
export function ScalarCard({ model, axis }: Props) {
  const { scalar, log } = place.value;
  const tags = useRoute("tags", { model: model.id });
  const scalars = tags.data?.filter(({ kind }) => kind === "scalar") ?? [];
  const names = [...new Set(scalars.map(({ tag }) => tag))];
  const losses = LIKELY_LOSS.flatMap((pattern) => names.filter((name) => pattern.test(name)));
  const name = names.includes(scalar) ? scalar : (losses[0] ?? names[0]);
  const {
    lines: whole,
    answers,
    notes,
  } = useScalars(
    scalars.filter(({ tag }) => tag === name).map((tag) => summaryQuery(tag, stepAxisOf(model))),
    model.runs,
  );
  const [first, last] = axis.steps;
  const lines = useMemo(
    () =>
      whole.map((line, i) => ({
        ...line,
        name: whole.length === 1 && name ? name : line.name,
        colour: RUN_COLOURS[i] ?? line.colour,
        points: line.points.filter(({ step }) => contains([first, last], [step, step])),
      })),
    [whole, name, first, last],
  );
  if (name === undefined) {
    const advice =
      "Log the loss with add_scalar, tf.summary.scalar or a callback to see it on the same axis.";
    return tags.data ? <Notes notes={[advice]} /> : <Status of={tags} />;
  }
  const shifted = answers[0]?.data?.points.findLast((point) => point.step !== point.logged_step);
  const controls = (
    <Select
      label="Scalar"
      options={plainOptions(names)}
      value={name}
      onChange={(scalar) => update({ scalar })}
    />
  );
  return (
    <Card title={name} controls={controls} rows={() => lineRows(lines)} chart>
      <Statuses of={answers} />
      <LineChart label={name} lines={lines} scale={log ? "log" : "linear"} height={150} {...axis} />
      {shifted && (
        <p class="caption">
          {capitalized(stepName(axis.unit, shifted.step))} is TensorBoard's step{" "}
          {formatStep(shifted.logged_step)}.
        </p>
      )}
      <Notes notes={notes} />
    </Card>
  );
}
