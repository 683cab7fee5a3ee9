import { groups } from "d3-array";
import { useMemo } from "preact/hooks";
import { blobUrl } from "../../api/client";
import { useRoute } from "../../api/hooks";
import type { SummaryPoint, Tag } from "../../api/types";
import { LineChart, lineRows } from "../../charts/LineChart";
import { asWeights } from "../../histograms/blocks";
import { HistogramCard } from "../../histograms/HistogramCard";
import { capitalized, formatNumber } from "../../lib/format";
import { itemAt, stepName, stepRange } from "../../lib/steps";
import { place } from "../../state/place";
import { useOfferSteps } from "../../state/steps";
import { Card } from "../../ui/Card";
import { Loaded, Statuses } from "../../ui/Loaded";
import { Notes } from "../../ui/messages";
import { Pager, usePage } from "../../ui/Pager";
import { describeTag, summaryQuery } from "./tags";
import { useScalars } from "./useScalars";

const PAGE_SIZE = 12;
const HEIGHT = 190;

interface Axis {
  /** Null leaves steps as they were logged. */
  model: string | null;
  unit: string;
}

function ScalarSummary({ tag, tags, runs, model, unit }: Axis & { tag: Tag; tags: Tag[]; runs: string[] }) {
  const { step, log } = place.value;
  const { lines, restarts, notes, answers } = useScalars(tags, model, runs);
  const points = useMemo(() => lines.flatMap((line) => line.points), [lines]);
  useOfferSteps(model === null ? points : undefined);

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
        steps={stepRange(points.map((point) => point.step))}
        scale={log ? "log" : "linear"}
        height={HEIGHT}
        nameLength={lines.length > 1 ? 10 : 0}
        current={step ?? undefined}
      />
      {lines.map((line) => {
        const point = itemAt(line.points, step);
        return (
          point && (
            <p key={line.name} class="caption">
              <b>{capitalized(stepName(unit, point.step))}</b> · {lines.length > 1 && `${line.name} `}
              {point.value === null ? "not finite" : formatNumber(point.value, 4)}
            </p>
          )
        );
      })}
      <Notes notes={notes} />
    </Card>
  );
}

function HistogramSummary({ tag, model, unit }: Axis & { tag: Tag }) {
  const logged = useRoute("summary", summaryQuery(tag, model));
  const answer = useMemo(() => asWeights(logged), [logged]);
  return (
    <HistogramCard title={tag.tag} subtitle={describeTag(tag)} answer={answer} unit={unit} height={HEIGHT} />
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

/** Text, images or audio at the slider's step. */
function MediaSummary({ tag, model, unit }: Axis & { tag: Tag }) {
  const answer = useRoute("summary", summaryQuery(tag, model));
  useOfferSteps(answer.data?.points);
  return (
    <Card title={tag.tag} subtitle={describeTag(tag)}>
      <Loaded from={answer}>
        {({ points, notes }) => {
          const point = itemAt(points, place.value.step);
          return (
            <>
              <div style={{ minHeight: `${HEIGHT}px` }}>{point && <Content tag={tag} point={point} />}</div>
              <p class="caption">
                <b>{point ? capitalized(stepName(unit, point.step)) : "Nothing logged yet"}</b>
              </p>
              <Notes notes={notes} />
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

/** One card per tag, kind and run, except that the runs of a scalar share one. */
export function SummaryCards({ tags, ...axis }: Axis & { tags: Tag[] }) {
  const cards = groups(tags, ({ kind, tag, run }) => JSON.stringify([kind, tag, kind === "scalar" || run]));
  const runs = [...new Set(tags.flatMap(({ kind, run }) => (kind === "scalar" ? [run] : [])))];
  const [page, paging] = usePage(cards, PAGE_SIZE);
  return (
    <>
      <div class="cards">
        {page.map(([key, group]) => {
          const tag = group[0] as Tag;
          if (tag.kind === "scalar")
            return <ScalarSummary key={key} tag={tag} tags={group} runs={runs} {...axis} />;
          const Summary = tag.kind === "histogram" ? HistogramSummary : MediaSummary;
          return <Summary key={key} tag={tag} {...axis} />;
        })}
      </div>
      <Pager {...paging} />
    </>
  );
}
