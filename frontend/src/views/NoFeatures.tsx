import type { ModelView } from "../api/types";
import { Link } from "../ui/Link";
import { Empty, Prose } from "../ui/messages";

export function NoFeatures({ model }: { model: ModelView }) {
  return (
    <Empty title="No features found in this model">
      {model.notes.map((note) => (
        <p key={note}>
          <Prose text={note} />
        </p>
      ))}
      <p>
        If it has input columns, name them in a mapping file and pass that with{" "}
        <code>--featimp_features</code>. Its <Link to={{ view: "variables" }}>variables</Link> and their{" "}
        <Link to={{ view: "histograms", source: "variables" }}>histograms</Link> can be shown already.
      </p>
    </Empty>
  );
}
