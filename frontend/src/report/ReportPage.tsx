import { useMemo } from "preact/hooks";
import type { HtmlReport, ModelPage, ModelReport } from "../api/types";
import { LineChart } from "../charts/LineChart";
import { modelFacts, WithFacts } from "../export/facts";
import { blocksOf } from "../histograms/blocks";
import { HistogramControls } from "../histograms/HistogramControls";
import { HistogramGrid } from "../histograms/HistogramGrid";
import { plural } from "../lib/format";
import { stepRange } from "../lib/steps";
import { curveRows, leadingFeatures, linesOf, nameLengthOf } from "../ranking/curves";
import { Findings } from "../ranking/Findings";
import { RankingCard } from "../ranking/RankingCard";
import { atStep, figureName } from "../ranking/wording";
import { Problems } from "../shell/Problems";
import { Card } from "../ui/Card";
import { HasViews } from "../ui/Link";
import { Empty, Notes } from "../ui/messages";
import { Pager, usePage } from "../ui/Pager";
import { MeasurementCards } from "../views/usefulness/MeasurementCards";
import { VariablesCard } from "../views/variables/VariablesCard";
import { Summary } from "./Summary";

const HISTOGRAMS_PER_PAGE = 24;

function History({ view, importance }: ModelPage) {
  const lines = useMemo(() => linesOf(importance.steps, leadingFeatures(importance, "")), [importance]);
  return (
    <Card
      title="Importance over time"
      subtitle={figureName(view, importance)}
      rows={() => curveRows(importance.steps, importance.features)}
      chart
    >
      <LineChart
        label="Importance over time"
        lines={lines}
        unit={view.step_unit}
        steps={stepRange(importance.steps)}
        restarts={view.restarts}
        scale="from zero"
        height={280}
        nameLength={nameLengthOf(lines)}
      />
    </Card>
  );
}

function Histograms({ view, weights }: ModelPage) {
  const [page, paging] = usePage(weights, HISTOGRAMS_PER_PAGE);
  const all = useMemo(
    () => weights.map(({ series }) => ({ data: series, pending: false, progress: null, error: null })),
    [weights],
  );
  const answers = useMemo(
    () => all.slice(paging.offset, paging.offset + HISTOGRAMS_PER_PAGE),
    [all, paging.offset],
  );
  const owned = view.features.flatMap((feature) => blocksOf(feature, true));
  const titles = page.map(({ feature, block }) => {
    const match = owned.find(
      (each) => each.feature === feature && JSON.stringify(each.block) === JSON.stringify(block),
    );
    return { title: feature, subtitle: match?.description ?? block.variable };
  });
  return (
    <>
      <div class="toolbar">
        <h2 class="section">Weights</h2>
        <span class="spacer" />
        <HistogramControls tables={false} />
      </div>
      <HistogramGrid titles={titles} answers={answers} unit={view.step_unit} numbered={view.numbered} />
      <Pager {...paging} />
    </>
  );
}

function ModelSection({ page, report }: { page: ModelPage; report: ModelReport }) {
  const { view, importance, weights } = page;
  const measurement = report.measurement ?? undefined;
  const ranked = importance.features.length > 0;
  return (
    <WithFacts facts={modelFacts(view, report.step ?? undefined)}>
      <article class="stack">
        <p class="muted">
          Model <b>{view.name}</b>
          {atStep(view, report.step)} · {plural(view.features.length, "feature")}
        </p>
        {ranked ? <Summary page={page} report={report} /> : <Notes notes={view.notes} />}
        {!ranked && <Findings findings={report.findings} />}
        {ranked && <h2 class="section">The figures</h2>}
        {ranked && <RankingCard model={view} ranking={importance} measurement={measurement} />}
        {measurement && <MeasurementCards measurement={measurement} when={atStep(view, measurement.step)} />}
        {ranked && importance.steps.length > 1 && <History {...page} />}
        <details class="technical" open={!ranked}>
          <summary>Weights and tensors</summary>
          <div class="stack">
            <p class="muted">{view.source}</p>
            {ranked && <Notes notes={view.notes} />}
            {weights.length > 0 && <Histograms {...page} />}
            <VariablesCard variables={view.variables} searchable={false} />
          </div>
        </details>
      </article>
    </WithFacts>
  );
}

/** The self-contained report: one page, drawn from embedded data with no requests. */
export function ReportPage({ title, report, pages }: HtmlReport) {
  const logged = Object.entries(report.logged);
  return (
    <HasViews.Provider value={false}>
      <main class="report">
        <h1>
          Feature importance <span class="muted">· {title}</span>
        </h1>
        <Problems problems={report.problems} open />
        {pages.map(
          (page, i) =>
            report.models[i] && <ModelSection key={page.view.id} page={page} report={report.models[i]} />,
        )}
        {logged.map(([run, measurement]) => (
          <article class="stack" key={run}>
            <h2 class="section">Run {run}</h2>
            <MeasurementCards measurement={measurement} when=" during training" />
          </article>
        ))}
        {pages.length + logged.length === 0 && (
          <Empty title="No checkpoints in this logdir">Save some under it and make the report again.</Empty>
        )}
      </main>
    </HasViews.Provider>
  );
}
