import type { ComponentChildren } from "preact";
import { Icon } from "./Icon";
import { Terms } from "./Terms";

/** Says why there is nothing here, and what to do next. */
export function Empty({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <div>{children}</div>
    </div>
  );
}

export function NoMatch({ what }: { what: string }) {
  return <Empty title={`No ${what} match`}>Shorten the search or clear the filter.</Empty>;
}

/** A sentence from the server, in which commands stand between backticks. Its terms explain themselves. */
export function Prose({ text }: { text: string }) {
  return (
    <span>
      {text
        .split(/`([^`]+)`/)
        .map((part, i) => (i % 2 ? <code key={i}>{part}</code> : <Terms key={i} text={part} />))}
    </span>
  );
}

export function Notes({ notes, icon = "note" }: { notes: string[]; icon?: "note" | "alarm" }) {
  if (notes.length === 0) return null;
  return (
    <ul class="notes">
      {[...new Set(notes)].map((note) => (
        <li key={note}>
          <Icon name={icon} />
          <Prose text={note} />
        </li>
      ))}
    </ul>
  );
}

export type Tone = "estimated" | "measured" | "good" | "warning" | "plain";

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** Headline figures, each under its name. */
export function Figures({ figures }: { figures: Record<string, ComponentChildren> }) {
  return (
    <dl class="figures">
      {Object.entries(figures).map(([name, value]) => (
        <div key={name}>
          <dt>
            <Terms text={name} />
          </dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
