import { useMemo } from "preact/hooks";
import { useRoute, useRoutes } from "../../api/hooks";
import type { ModelView } from "../../api/types";
import { asWeights, blocksOf, weightsQuery } from "../../histograms/blocks";
import { HistogramGrid } from "../../histograms/HistogramGrid";
import { formatShape } from "../../lib/format";
import { exactly, matcher } from "../../lib/search";
import { sortedBy } from "../../lib/sort";
import { leadingFeatures } from "../../ranking/curves";
import { useRanking } from "../../ranking/useRanking";
import { place, update } from "../../state/place";
import { FeatureLink } from "../../ui/Link";
import { Status } from "../../ui/Loaded";
import { Empty, NoMatch } from "../../ui/messages";
import { Pager, usePage } from "../../ui/Pager";
import { describeTag, summaryQuery } from "../summaries/tags";

const PAGE_SIZE = 12;

/** A card's title, as a button that shows that card alone, and so larger. */
function enlargeable(title: string) {
  const heading = (
    <button
      type="button"
      class="quiet-link"
      title="Show only this"
      onClick={() => update({ search: exactly(title) })}
    >
      {title}
    </button>
  );
  return { title, heading };
}

/** The features' tables and kernel rows, most important feature first. */
export function FeatureHistograms({ model }: { model: ModelView }) {
  const { search, kind, trained } = place.value;
  const ranking = useRanking(model).data;
  const blocks = useMemo(() => {
    const order = new Map(ranking ? leadingFeatures(ranking, "").map(({ name }, i) => [name, i]) : []);
    const matches = matcher(search);
    return sortedBy(model.features, ({ name }) => order.get(name))
      .filter(({ name }) => matches(name))
      .flatMap((feature) => blocksOf(feature, trained))
      .filter(({ role }) => !kind || role === kind);
  }, [model, ranking, search, kind, trained]);
  const [page, paging] = usePage(blocks, PAGE_SIZE);
  const answers = useRoutes(
    "weights",
    page.map((block) => weightsQuery(model.id, block)),
  );
  if (blocks.length === 0) return <NoMatch what="features" />;
  const titles = page.map(({ feature, description }) => ({
    title: feature,
    heading: <FeatureLink name={feature} />,
    subtitle: description,
  }));
  return (
    <>
      <HistogramGrid titles={titles} answers={answers} unit={model.step_unit} numbered={model.numbered} />
      <Pager {...paging} />
    </>
  );
}

/** Whole variables, weights first. */
export function VariableHistograms({ model }: { model: ModelView }) {
  const matches = matcher(place.value.search);
  const variables = model.variables.filter(({ key, numeric }) => numeric && matches(key));
  const [page, paging] = usePage(
    sortedBy(variables, ({ role }) => Number(role !== "weight")),
    PAGE_SIZE,
  );
  const answers = useRoutes(
    "weights",
    page.map(({ key }) => ({ model: model.id, variable: key })),
  );
  if (variables.length === 0) return <NoMatch what="variables" />;
  const titles = page.map(({ key, shape, role }) => ({
    ...enlargeable(key),
    subtitle: `${role} · ${formatShape(shape)}`,
  }));
  return (
    <>
      <HistogramGrid titles={titles} answers={answers} unit={model.step_unit} numbered={model.numbered} />
      <Pager {...paging} />
    </>
  );
}

/** What the training code logged. */
export function LoggedHistograms({ model }: { model: ModelView | null }) {
  const listed = useRoute("tags", { model: model?.id });
  const logged = listed.data?.filter(({ kind }) => kind === "histogram") ?? [];
  const matches = matcher(place.value.search);
  const [page, paging] = usePage(
    logged.filter(({ tag }) => matches(tag)),
    PAGE_SIZE,
  );
  const summaries = useRoutes(
    "summary",
    page.map((tag) => summaryQuery(tag, model?.id ?? null)),
  );
  const answers = useMemo(() => summaries.map(asWeights), [summaries]);
  if (!listed.data) return <Status of={listed} />;
  if (logged.length === 0) {
    return (
      <Empty title="No histograms were logged">
        Pass <code>histogram_freq=1</code> to Keras's TensorBoard callback, or call{" "}
        <code>tf.summary.histogram</code> or PyTorch's <code>add_histogram</code>.
      </Empty>
    );
  }
  if (page.length === 0) return <NoMatch what="tags" />;
  const titles = page.map((tag) => ({ ...enlargeable(tag.tag), subtitle: describeTag(tag) }));
  return (
    <>
      <HistogramGrid titles={titles} answers={answers} unit={model?.step_unit ?? "step"} />
      <Pager {...paging} />
    </>
  );
}
