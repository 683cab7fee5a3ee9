import { useContext, useState } from "preact/hooks";
import type { Finding } from "../api/types";
import { exactly } from "../lib/search";
import type { Place } from "../state/place";
import { Card } from "../ui/Card";
import { Icon } from "../ui/Icon";
import { HasViews, Link } from "../ui/Link";

const SHOWN_AT_FIRST = 3;

function evidenceOf({ view, feature, variable, step }: Finding): Partial<Place> | null {
  const name = feature ?? variable;
  const search = name === null ? "" : exactly(name);
  if (view === "history") return { view, search, step };
  if (view === "histograms")
    return { view, search, step, source: feature === null ? "variables" : "features" };
  if (view === null || feature === null) return null;
  return { view: "feature", feature, step, section: view };
}

export function Findings({ findings }: { findings: Finding[] }) {
  const hasViews = useContext(HasViews);
  const [open, setOpen] = useState(!hasViews);
  if (findings.length === 0) return null;
  const toggle = hasViews && findings.length > SHOWN_AT_FIRST && (
    <button type="button" class="text-button" aria-expanded={open} onClick={() => setOpen(!open)}>
      {open ? "Show fewer" : `Show all ${findings.length}`}
    </button>
  );
  return (
    <Card
      id="findings"
      title="Findings"
      controls={toggle}
      rows={() => findings.map((finding) => ({ ...finding }))}
    >
      <ul class="findings">
        {findings.slice(0, open ? undefined : SHOWN_AT_FIRST).map((finding) => {
          const evidence = hasViews && evidenceOf(finding);
          return (
            <li key={finding.message}>
              <span role="img" aria-label={finding.severity}>
                <Icon name={finding.severity} />
              </span>
              <p>
                {finding.message} <small>{finding.evidence}</small>
              </p>
              {evidence && <Link to={evidence}>See evidence</Link>}
            </li>
          );
        })}
      </ul>
    </Card>
  );
}
