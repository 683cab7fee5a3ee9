import type { ComponentChildren } from "preact";
import { useContext, useId, useRef } from "preact/hooks";
import { ExportMenu } from "../export/ExportMenu";
import { type Facts, SharedFacts } from "../export/facts";
import { type Arrange, asGiven, ShownOrder } from "../export/order";
import type { Row } from "../export/table";
import { Terms } from "./Terms";

interface Props {
  title: string;
  /** Shown in place of the plain title. */
  heading?: ComponentChildren;
  subtitle?: string;
  controls?: ComponentChildren;
  /** The card's figures, for export. */
  rows?: () => Row[] | Promise<Row[]>;
  /** True exports the chart in the card; a function draws one for a table of bars. */
  chart?: boolean | (() => (arrange: Arrange) => SVGSVGElement);
  /** The card's own facts, which its exports carry beside the model and the slider's step, or in their place. */
  context?: Facts;
  id?: string;
  children: ComponentChildren;
}

export function Card({ title, heading, subtitle, controls, rows, chart, context, id, children }: Props) {
  const card = useRef<HTMLElement>(null);
  const headingId = useId();
  const order = useRef(asGiven);
  const shared = useContext(SharedFacts);
  const draw = () =>
    typeof chart === "function"
      ? chart()(order.current)
      : card.current?.querySelector<SVGSVGElement>(".chart > svg");
  return (
    <section class="card" id={id} ref={card} aria-labelledby={headingId}>
      <header>
        <div class="titles" id={headingId}>
          <h2>{heading ?? title}</h2>
          {subtitle && (
            <p>
              <Terms text={subtitle} />
            </p>
          )}
        </div>
        {controls && <div class="controls">{controls}</div>}
        {(rows || chart) && (
          <ExportMenu
            title={subtitle ? `${title}: ${subtitle}` : title}
            facts={{ ...shared, ...context }}
            rows={rows && (async () => order.current(await rows()))}
            chart={chart ? draw : undefined}
          />
        )}
      </header>
      <div>
        <ShownOrder.Provider value={order}>{children}</ShownOrder.Provider>
      </div>
    </section>
  );
}
