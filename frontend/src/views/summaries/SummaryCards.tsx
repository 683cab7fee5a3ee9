import { groups } from "d3-array";
import { useMemo } from "preact/hooks";
import { blobUrl, type Query } from "../../api/client";
import { useRoute } from "../../api/hooks";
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
import { latestOf, useValueAt } from "./useValueAt";

const PAGE_SIZE = 12;
const HEIGHT = 190;

interface Props {
  tag: ListedTag;
  axis: StepAxis;
}

interface Reading {
  query: Query<"summary">;
  series: SummarySeries;
  unit: string;
  step: number | null;
}

const unitOf = ({ unit }: StepAxis, aligned: boolean) => (aligned ? unit : "step");

/** A summary's value at a step, and the props of its caption. */
function useReading({ query, series, unit, step }: Reading) {
  const fetched = useValueAt(query, series, step);
  const point = latestOf(series.points, fetched.data, step);
  return { fetched, caption: { unit, point, first: series.steps[0], wanted: fetched.pending ? null : step } };
}

function ScalarReading({ name, ...reading }: Reading & { name: string }) {
  const { fetched, caption } = useReading(reading);
  const scalar = caption.point?.scalar;
  const value = scalar === undefined ? "" : scalar === null ? "not finite" : formatNumber(scalar, 4);
  return (
    <div aria-busy={fetched.pending}>
      <StepCaption {...caption} facts={[`${name} ${value}`.trim()]} />
      {fetched.error && <Status of={fetched} />}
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
  return (
    <Card
      title={tag.tag}
      subtitle={tags.length > 1 ? `scalar · ${tags.length} runs` : describeTag(tag)}
      rows={() => lineRows(lines)}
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
      {lines.map(({ name }, i) => {
        const [query, series] = [queries[i], answers[i]?.data];
        const shown = lines.length > 1 ? name : "";
        return (
          query && series && <ScalarReading key={name} name={shown} {...{ query, series, unit, step }} />
        );
      })}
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
  const query = summaryQuery(tag, axis);
  const { fetched, caption } = useReading({ query, series, unit: unitOf(axis, tag.aligned), step });
  return (
    <div aria-busy={fetched.pending}>
      <div style={{ minHeight: `${HEIGHT}px` }}>
        {caption.point && <Content tag={tag} point={caption.point} />}
      </div>
      {slider}
      <StepCaption {...caption} />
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
