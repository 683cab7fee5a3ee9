import type { MeasuredFeature } from "../api/types";
import { Link } from "../ui/Link";
import { Badge, type Tone } from "../ui/messages";

const VERDICTS: Record<MeasuredFeature["verdict"], [name: string, tone: Tone, meaning: string]> = {
  useful: ["Useful", "good", "Shuffling it raises the loss by more than chance would."],
  not_useful: ["Not useful", "plain", "The harm of going without it is shown to be under the tolerance."],
  memorised: ["Memorised", "warning", "It helps on training rows far more than on held-back rows."],
  constant: ["Constant", "plain", "It has one value in these rows."],
  unknown: ["Unknown", "plain", "These rows show it neither useful nor harmless."],
};

export function Verdict({ of }: { of: Pick<MeasuredFeature, "verdict"> | undefined }) {
  if (!of) return null;
  const [name, tone, meaning] = VERDICTS[of.verdict];
  return (
    <span title={meaning}>
      <Badge tone={tone}>{name}</Badge>
    </span>
  );
}

/** A column that moves with others looks larger than it is when shuffled alone. */
export function Correlated({ of }: { of: MeasuredFeature | undefined }) {
  if (!of?.correlated_with.length) return null;
  return (
    <small
      class="correlated"
      title={`Moves with ${of.correlated_with.join(", ")}; go by their score as a group.`}
    >
      <Link quiet to={{ view: "usefulness" }}>
        correlated
      </Link>
    </small>
  );
}
