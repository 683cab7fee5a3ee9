import { useMemo } from "preact/hooks";
import { useRoutes } from "../../api/hooks";
import type { ModelView, Tag } from "../../api/types";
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
import { Empty, NoMatch, Notes } from "../../ui/messages";
import { Pager, usePage } from "../../ui/Pager";
import { describeTag, stepAxisOf, summaryQuery, useTags } from "../summaries/tags";

const PAGE_SIZE = 12;

/** A card's title, as a button that shows that card alone, and so larger. */
function enlargeable(title: string, search = title) {
  const heading = (
    <button
      type="button"
      class="quiet-link"
      title="Show only this"
      onClick={() => update({ search: exactly(search) })}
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
  const titles = page.map((owned) => ({
    title: owned.feature,
    heading: <FeatureLink name={owned.feature} />,
    subtitle: owned.description,
    block: weightsQuery(model.id, owned),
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
  const variables = model.variables.filter(({ key, name, numeric }) => numeric && [name, key].some(matches));
  const [page, paging] = usePage(
    sortedBy(variables, ({ role }) => Number(role !== "weight")),
    PAGE_SIZE,
  );
  const answers = useRoutes(
    "weights",
    page.map(({ key }) => ({ model: model.id, variable: key })),
  );
  if (variables.length === 0) return <NoMatch what="variables" />;
  const titles = page.map(({ key, name, shape, role, explanation }) => ({
    ...enlargeable(name, key),
    subtitle: [role, formatShape(shape), ...(name === key ? [] : [key])].join(" · "),
    explanation,
    block: { model: model.id, variable: key },
  }));
  return (
    <>
      <HistogramGrid titles={titles} answers={answers} unit={model.step_unit} numbered={model.numbered} />
      <Pager {...paging} />
    </>
  );
}

const isHistogram = ({ kind }: Tag) => kind === "histogram";

/** What the training code logged: in the model's runs or, if those have none, in the others. */
export function LoggedHistograms({ model }: { model: ModelView | null }) {
  const listed = useTags(model, (own) => place.value.allRuns || !own.some(isHistogram));
  const axis = stepAxisOf(model);
  const logged = listed.data?.filter(isHistogram) ?? [];
  const matches = matcher(place.value.search);
  const [page, paging] = usePage(
    logged.filter(({ tag, run }) => matches(tag) || matches(run)),
    PAGE_SIZE,
  );
  const summaries = useRoutes(
    "summary",
    page.map((tag) => summaryQuery(tag, axis)),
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
  const titles = page.map((tag) => ({
    ...enlargeable(tag.tag),
    subtitle: describeTag(tag),
    summary: summaryQuery(tag, axis),
    aligned: tag.aligned,
  }));
  const noneOwn = model && logged.every((tag) => tag.foreign);
  return (
    <>
      <Notes
        notes={noneOwn ? [`None were logged for ${model.name}. These are of the logdir's other runs.`] : []}
      />
      <HistogramGrid titles={titles} answers={answers} unit={axis.unit} />
      <Pager {...paging} />
    </>
  );
}
