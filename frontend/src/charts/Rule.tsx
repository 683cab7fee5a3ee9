import type { Frame } from "./Chart";

/** A vertical line through the chart: at the slider's step, or at the pointer's. */
export function Rule({ frame, at, kind }: { frame: Frame; at: number; kind: "current" | "hover" }) {
  const x = frame.x.pixel(at);
  if (x < frame.x.extent[0] - 1 || x > frame.x.extent[1] + 1) return null;
  return <line class={`rule ${kind}`} x1={x} x2={x} y1={frame.y.extent[0]} y2={frame.y.extent[1]} />;
}
