import { formatNumber, formatSigned } from "../lib/format";
import { clamp, type Range, widthOf } from "../lib/range";

interface Props {
  value: number | null | undefined;
  error?: number | null;
  range: Range;
  tone?: "estimated" | "measured" | "faint";
  /** Written beside the bar, in place of the plain value. */
  text?: string;
}

/** One bar of a table's column, with its error and its value. */
export function Bar({ value, error, range, tone = "estimated", text }: Props) {
  const percent = (at: number) => ((clamp(at, range) - range[0]) / widthOf(range)) * 100;
  const between = (a: number, b: number) => ({
    left: `${percent(Math.min(a, b))}%`,
    width: `${Math.abs(percent(a) - percent(b))}%`,
  });
  const signed = range[0] < 0;
  // A third digit would not fit beside many leading zeros.
  const digits = Math.abs(value ?? 0) < 0.01 ? 2 : 3;
  return (
    <div class="bar-cell" title={error ? `${formatNumber(value)} ± ${formatNumber(error, 2)}` : undefined}>
      <span class="value">
        {text ?? (signed ? formatSigned(value, digits) : formatNumber(value, digits))}
      </span>
      <span class="track">
        {signed && <i class="zero" style={between(0, 0)} />}
        {value != null && (
          <i class={`fill ${tone} ${value < 0 ? "negative" : ""}`} style={between(0, value)} />
        )}
        {value != null && !!error && <i class="whisker" style={between(value - error, value + error)} />}
      </span>
    </div>
  );
}
