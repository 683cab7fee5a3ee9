import { useLiveRoute } from "../../api/hooks";
import type { KernelMap, ModelView } from "../../api/types";
import { variableName } from "../../histograms/blocks";
import { formatNumber, formatShape, plural } from "../../lib/format";
import { atStep } from "../../ranking/wording";
import { currentPoint } from "../../state/steps";
import { Card } from "../../ui/Card";
import { FeatureLink } from "../../ui/Link";
import { Status } from "../../ui/Loaded";
import { Empty, Notes } from "../../ui/messages";
import { Pager, usePage } from "../../ui/Pager";
import { Table } from "../../ui/Table";
import { MissingFiles } from "../AtCheckpoint";
import { NoFeatures } from "../NoFeatures";
import type { ModelProps } from "../props";
import { fullColourAt, KernelDiagram } from "./KernelDiagram";
import { type KernelLane, type Lane, mapOf } from "./lanes";

const LANES_PER_PAGE = 24;
const KERNELS_PER_PAGE = 12;

const laneRow = ({ feature, encoding, part: { table, kernel } }: Lane) => ({
  ...{ feature, encoding, table: table?.variable, kernel: kernel?.variable },
  ...{ start_row: kernel?.rows?.[0], stop_row: kernel?.rows?.[1] },
});

function Key({ kernel }: { kernel: KernelMap }) {
  const full = fullColourAt(kernel);
  const shrunk = kernel.cells.length < kernel.shape[0] || (kernel.cells[0]?.length ?? 0) < kernel.shape[1];
  return (
    <p class="caption key">
      {shrunk && "Each cell shows the largest of several weights. "}
      {kernel.cells.flat().includes(null) && "Green is NaN or infinite. "}
      Weight ≤ {formatNumber(-full, 2)} <i /> ≥ {formatNumber(full, 2)}
    </p>
  );
}

function KernelCard({ model, variable, lanes }: { model: ModelView; variable: string; lanes: KernelLane[] }) {
  const point = currentPoint(model);
  const axis = lanes[0]?.part.kernel?.axis ?? 0;
  const answer = useLiveRoute(
    "kernel",
    point?.on_disk ? { model: model.id, variable, axis, step: point.step } : null,
  );
  const { shape = [], explanation = variable } = model.variables.find(({ key }) => key === variable) ?? {};
  const inputs = shape[axis] ?? 0;
  const units = shape.reduce((product, size, i) => (i === axis ? product : product * size), 1);
  const [page, paging] = usePage(lanes, LANES_PER_PAGE);
  const features = new Set(lanes.map((lane) => lane.feature)).size;
  return (
    <Card
      title={explanation.replace(/\.$/, "")}
      subtitle={`${variableName(model, variable)}, ${formatShape(shape)}${atStep(model, point?.step)}: ${plural(inputs, "row")} for ${plural(features, "feature")}, into ${plural(units, "unit")}`}
      rows={() => lanes.map(laneRow)}
      chart
    >
      <Status of={answer} />
      <KernelDiagram lanes={page} kernel={answer.data} units={units} />
      {answer.data && <Key kernel={answer.data} />}
      {!point?.on_disk && <MissingFiles model={model} what="The heat map" />}
      <Pager {...paging} />
    </Card>
  );
}

function LooseCard({ model, lanes }: { model: ModelView; lanes: Lane[] }) {
  return (
    <Card
      title="With no known kernel rows"
      subtitle="These add straight to the output, or the files do not say where they go"
      rows={() => lanes.map(laneRow)}
    >
      <Table
        rows={lanes}
        columns={[
          { title: "Column", kind: "name", cell: (lane) => <FeatureLink name={lane.feature} /> },
          { title: "Encoding", cell: (lane) => lane.encoding },
          {
            title: "Weights",
            cell: ({ part }) => (
              <code class="wraps">{variableName(model, (part.table ?? part.kernel)?.variable ?? "")}</code>
            ),
          },
        ]}
      />
    </Card>
  );
}

export function MapView({ model }: ModelProps) {
  const { kernels, loose } = mapOf(model);
  const [page, paging] = usePage(kernels, KERNELS_PER_PAGE);
  if (model.features.length === 0) return <NoFeatures model={model} />;
  if (kernels.length + loose.length === 0) {
    return (
      <Empty title="No map of this model">It is drawn from a checkpoint. Save one under the logdir.</Empty>
    );
  }
  return (
    <>
      <Notes notes={model.notes} />

      {page.map(([variable, lanes]) => (
        <KernelCard key={variable} model={model} variable={variable} lanes={lanes} />
      ))}
      <Pager {...paging} />
      {loose.length > 0 && <LooseCard model={model} lanes={loose} />}
    </>
  );
}
