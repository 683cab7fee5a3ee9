/** TensorBoard's window, or null where this page stands alone. */
export const host: Window | null = window.frameElement ? window.parent : null;
