/** TensorBoard's window, or null where this page stands alone. */
export const host: Window | null = window.frameElement ? window.parent : null;

/** Behind another of TensorBoard's tabs the frame has no height, though its document counts as visible. */
export function isVisible(): boolean {
  return document.visibilityState === "visible" && (window.frameElement?.clientHeight ?? 1) > 0;
}
