import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** A ref for an element, and that element's width, which is zero until it is laid out. */
export function useWidth() {
  const element = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const box = element.current;
    if (!box) return;
    setWidth(box.clientWidth);
    // A hidden tab has no width; its charts stay as they are.
    const observer = new ResizeObserver(() => setWidth((known) => box.clientWidth || known));
    observer.observe(box);
    return () => observer.disconnect();
  }, []);
  return [element, width] as const;
}
