import { groups } from "d3-array";
import { useMemo } from "preact/hooks";
import { blobUrl, type Query } from "../../api/client";
import { useRoute, useRoutes } from "../../api/hooks";
import type { SummaryPoint, SummarySeries, Tag } from "../../api/types";
import { LineChart, lineRows } from "../../charts/LineChart";
import { asWeights } from "../../histograms/blocks";
import { HistogramCard } from "../../histograms/HistogramCard";
import { formatNumber } from "../../lib/format";
import { stepRange } from "../../lib/steps";
import { StepCaption, useCardStep } from "../../shell/cardSteps";
import { place } from "../../state/place";
import { Card } from "../../ui/Card";
import { Loaded, Status, Statuses } from "../../ui/Loaded";
import { Notes } from "../../ui/messages";
import { Pager, usePage } from "../../ui/Pager";
import { describeTag, type ListedTag, type StepAxis, stepAxisOf, summaryQuery } from "./tags";
import { useScalars } from "./useScalars";
import { isUnsampled, latestOf, useValueAt } from "./useValueAt";

const PAGE_SIZE = 12;
const HEIGHT = 190;

interface Props {
  tag: ListedTag;
  axis: StepAxis;
}

const unitOf = ({ unit }: StepAxis, aligned: boolean) => (aligned ? unit : "step");

interface Run {
  name: string;
  query: Query<"summary">;
  series: SummarySeries;
}

/** Each run's value at the step. Runs whose values are of the same step share a line. */
function ScalarValues({ runs, unit, step }: { runs: Run[]; unit: string; step: number | null }) {
  const unsampled = runs.filter(({ series }) => isUnsampled(series, step));
  const fetched = useRoutes(
    "summary",
    unsampled.map(({ query }) => ({ ...query, step })),
  );
  const pending = fetched.some((answer) => answer.pending);
  const values = runs.map((run) => {
    const point = latestOf(run.series.points, fetched[unsampled.indexOf(run)]?.data ?? null, step);
    const value = point && (point.scalar === null ? "not finite" : formatNumber(point.scalar, 4));
    return {
      point,
      first: run.series.steps[0],
      text: [runs.length > 1 && run.name, value].filter(Boolean).join(" "),
    };
  });
  return (
    <div aria-busy={pending}>
      {groups(values, ({ point, first }) => `${point?.step} ${point?.logged_step ?? first}`).map(
        ([key, same]) => (
          <StepCaption
            key={key}
            unit={unit}
            point={same[0]?.point}
            first={same[0]?.first}
            wanted={pending ? null : step}
            facts={same.map(({ text }) => text)}
          />
        ),
      )}
      <Statuses of={fetched.filter((answer) => answer.error)} />
    </div>
  );
}

function ScalarSummary({ tag, axis, tags, runs }: Props & { tags: ListedTag[]; runs: string[] }) {
  // The lines share an axis, so if one cannot be put on the model's, all stay as they were logged.
  const aligned = tags.every((each) => each.aligned);
  const queries = tags.map((each) => summaryQuery(each, aligned || !each.aligned ? axis : stepAxisOf(null)));
  const { lines, restarts, notes, answers } = useScalars(queries, runs);
  const steps = useMemo(
    () => [...new Set(answers.flatMap(({ data }) => data?.steps ?? []))].sort((a, b) => a - b),
    [answers],
  );
  const [step, slider] = useCardStep(steps, aligned);
  const unit = unitOf(axis, aligned);
  const loaded = lines.flatMap(({ name }, i) => {
    const [query, series] = [queries[i], answers[i]?.data];
    return query && series ? { name, query, series } : [];
  });
  return (
    <Card
      title={tag.tag}
      subtitle={tags.length > 1 ? `scalar · ${tags.length} runs` : describeTag(tag)}
      rows={() => lineRows(lines)}
      context={{ step_unit: unit }}
      chart
    >
      <Statuses of={answers} />
      <LineChart
        {...{ lines, restarts, unit }}
        label={tag.tag}
        steps={stepRange(steps)}
        scale={place.value.log ? "log" : "linear"}
        height={HEIGHT}
        nameLength={lines.length > 1 ? 10 : 0}
        current={step ?? undefined}
      />
      {slider}
      <ScalarValues runs={loaded} unit={unit} step={step} />
      <Notes notes={notes} />
    </Card>
  );
}

function HistogramSummary({ tag, axis }: Props) {
  const summary = summaryQuery(tag, axis);
  const logged = useRoute("summary", summary);
  const answer = useMemo(() => asWeights(logged), [logged]);
  return (
    <HistogramCard
      title={tag.tag}
      subtitle={describeTag(tag)}
      {...{ answer, summary }}
      aligned={tag.aligned}
      unit={unitOf(axis, tag.aligned)}
      height={HEIGHT}
    />
  );
}

function Content({ tag, point }: { tag: Tag; point: SummaryPoint }) {
  if (tag.kind === "text") {
    // TensorBoard's sanitiser has cleaned this on the server.
    return <div class="markdown" dangerouslySetInnerHTML={{ __html: point.html ?? "" }} />;
  }
  return (
    <div class="media">
      {point.blobs.map((key, i) => {
        const name = `${tag.tag}, sample ${i + 1}`;
        if (tag.kind === "image") return <img key={i} src={blobUrl(key)} alt={name} />;
        // biome-ignore lint/a11y/useMediaCaption: a logged clip comes with none.
        return <audio key={key} src={blobUrl(key)} controls aria-label={name} />;
      })}
    </div>
  );
}

function MediaReading({ tag, axis, series }: Props & { series: SummarySeries }) {
  const [step, slider] = useCardStep(series.steps, tag.aligned);
  const fetched = useValueAt(summaryQuery(tag, axis), series, step);
  const point = latestOf(series.points, fetched.data, step);
  return (
    <div aria-busy={fetched.pending}>
      <div style={{ minHeight: `${HEIGHT}px` }}>{point && <Content tag={tag} point={point} />}</div>
      {slider}
      <StepCaption
        unit={unitOf(axis, tag.aligned)}
        point={point}
        first={series.steps[0]}
        wanted={fetched.pending ? null : step}
      />
      {fetched.error && <Status of={fetched} />}
      <Notes notes={series.notes} />
    </div>
  );
}

/** Text, images or audio at the slider's step. */
function MediaSummary({ tag, axis }: Props) {
  const answer = useRoute("summary", summaryQuery(tag, axis));
  return (
    <Card title={tag.tag} subtitle={describeTag(tag)}>
      <Loaded from={answer}>{(series) => <MediaReading {...{ tag, axis, series }} />}</Loaded>
    </Card>
  );
}

/** One card per tag, kind and run, except that the runs of a scalar share one. */
export function SummaryCards({ tags, ...axis }: StepAxis & { tags: ListedTag[] }) {
  const cards = groups(tags, ({ kind, tag, run }) => JSON.stringify([kind, tag, kind === "scalar" || run]));
  const runs = [...new Set(tags.flatMap(({ kind, run }) => (kind === "scalar" ? [run] : [])))];
  const [page, paging] = usePage(cards, PAGE_SIZE);
  return (
    <>
      <div class="cards">
        {page.map(([key, group]) => {
          const tag = group[0] as Tag;
          if (tag.kind === "scalar")
            return <ScalarSummary key={key} tag={tag} tags={group} runs={runs} axis={axis} />;
          const Summary = tag.kind === "histogram" ? HistogramSummary : MediaSummary;
          return <Summary key={key} tag={tag} axis={axis} />;
        })}
      </div>
      <Pager {...paging} />
    </>
  );
}
