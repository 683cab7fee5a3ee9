import * as Plot from "@observablehq/plot";
import { format } from "d3-format";
import { useCallback } from "preact/hooks";
import { valueAxis, wholeAxis } from "../../charts/axes";
import { Chart, type Frame, type Pointer, type Probe } from "../../charts/Chart";
import { ESTIMATED } from "../../charts/colours";
import { formatShare } from "../../lib/format";

/** The share of a table's variance along each principal component. */
export function Spectrum({ shares }: { shares: number[] }) {
  const draw = useCallback(
    (width: number): Plot.PlotOptions => ({
      marginTop: 8,
      marginBottom: 22,
      marginRight: 1,
      x: wholeAxis([0.5, shares.length + 0.5], width / 40),
      y: { ...valueAxis([0, shares[0] || 1], 3), tickFormat: format(".0%"), grid: true },
      marks: [
        Plot.rectY(shares, {
          x1: (_, i) => i + 0.65,
          x2: (_, i) => i + 1.35,
          y: (share) => share,
          fill: ESTIMATED,
        }),
      ],
    }),
    [shares],
  );
  const probe = (pointer: Pointer, frame: Frame): Probe | null => {
    const component = Math.round(frame.x.value(pointer.x));
    const share = shares[component - 1];
    if (share === undefined) return null;
    return { title: `Component ${component}`, lines: [{ name: "Variance", value: formatShare(share) }] };
  };
  return <Chart label="Variance along each principal component" height={110} draw={draw} probe={probe} />;
}
