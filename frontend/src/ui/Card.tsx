import type { ComponentChildren } from "preact";
import { useId, useRef } from "preact/hooks";
import { ExportMenu } from "../export/ExportMenu";
import type { Row } from "../export/table";

interface Props {
  title: string;
  /** Shown in place of the plain title. */
  heading?: ComponentChildren;
  subtitle?: string;
  controls?: ComponentChildren;
  /** The card's figures, for export. */
  rows?: () => Row[] | Promise<Row[]>;
  /** True exports the chart in the card; a function draws one for a table of bars. */
  chart?: boolean | (() => SVGSVGElement);
  id?: string;
  children: ComponentChildren;
}

export function Card({ title, heading, subtitle, controls, rows, chart, id, children }: Props) {
  const card = useRef<HTMLElement>(null);
  const headingId = useId();
  const ownChart = () => card.current?.querySelector<SVGSVGElement>(".chart > svg");
  return (
    <section class="card" id={id} ref={card} aria-labelledby={headingId}>
      <header>
        <div class="titles" id={headingId}>
          <h2>{heading ?? title}</h2>
          {subtitle && <p>{subtitle}</p>}
        </div>
        {controls && <div class="controls">{controls}</div>}
        {(rows || chart) && (
          <ExportMenu
            title={subtitle ? `${title}: ${subtitle}` : title}
            rows={rows}
            chart={chart === true ? ownChart : chart || undefined}
          />
        )}
      </header>
      <div>{children}</div>
    </section>
  );
}
