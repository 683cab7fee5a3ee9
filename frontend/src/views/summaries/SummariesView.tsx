import type { Tag } from "../../api/types";
import { ResetZoom } from "../../histograms/HistogramControls";
import { capitalized } from "../../lib/format";
import { matcher } from "../../lib/search";
import { sortedBy } from "../../lib/sort";
import { bind, place } from "../../state/place";
import { Checkbox, Search, Segments } from "../../ui/controls";
import { Loaded } from "../../ui/Loaded";
import { Empty, NoMatch } from "../../ui/messages";
import type { LogdirProps } from "../props";
import { SummaryCards } from "./SummaryCards";
import { hasOtherRuns, stepAxisOf, useTags } from "./tags";

// Histograms come last: there tend to be many, and they have a view of their own.
const KINDS: Tag["kind"][] = ["scalar", "text", "image", "audio", "histogram"];

export function SummariesView({ overview, model }: LogdirProps) {
  const { search, kind, allRuns } = place.value;
  const answer = useTags(model, () => allRuns);
  const kinds = KINDS.filter((each) => answer.data?.some((tag) => tag.kind === each));
  const otherRuns = hasOtherRuns(overview, model);
  const matches = matcher(search);
  const cards = (tags: Tag[]) => {
    if (tags.length === 0) {
      return (
        <Empty title="No summaries">
          Log some with <code>keras.callbacks.TensorBoard</code>, <code>tf.summary</code> or PyTorch's{" "}
          <code>SummaryWriter</code>.
          {otherRuns && !allRuns && " Runs that belong to no model, or to another, show under “All runs”."}
        </Empty>
      );
    }
    const shown = tags.filter(
      (tag) => (!kind || tag.kind === kind) && (matches(tag.tag) || matches(tag.run)),
    );
    if (shown.length === 0) return <NoMatch what="summaries" />;
    const ordered = sortedBy(shown, (tag) => KINDS.indexOf(tag.kind));
    return <SummaryCards tags={ordered} {...stepAxisOf(model)} />;
  };
  return (
    <>
      <div class="toolbar">
        <Search label="Search tags and runs" {...bind("search")} />
        {kinds.length > 1 && (
          <Segments
            label="Kind"
            options={[["", "All"], ...kinds.map((each) => [each, capitalized(each)] as const)]}
            {...bind("kind")}
          />
        )}
        {kinds.length > 0 && <Checkbox label="Log scale" {...bind("log")} />}
        {otherRuns && <Checkbox label="All runs" {...bind("allRuns")} />}
        <ResetZoom />
      </div>
      <Loaded from={answer}>{cards}</Loaded>
    </>
  );
}
