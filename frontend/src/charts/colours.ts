// Marks name CSS variables, so that a change of theme redraws nothing.
export const ESTIMATED = "var(--estimated)";
export const MEASURED = "var(--measured)";
export const NEGATIVE = "var(--negative)";
export const FAINT = "var(--faint)";
export const TEXT = "var(--text)";
export const MUTED = "var(--muted)";
export const SURFACE = "var(--surface)";
export const ALARM = "var(--alarm)";

export const SERIES_COLOURS = 8;
export const seriesColour = (index: number) => `var(--series-${index % SERIES_COLOURS})`;
