import * as Plot from "@observablehq/plot";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { clamp, type Range, spanOf } from "../lib/range";
import { Tip, type TipContent } from "./Tip";
import { useWidth } from "./useWidth";

const SHORTEST_DRAG = 6;

export interface Axis {
  pixel: (value: number) => number;
  value: (pixel: number) => number;
  /** Its first and last pixel. */
  extent: Range;
}

export interface Frame {
  x: Axis;
  y: Axis;
}

export interface Pointer {
  x: number;
  y: number;
}

/** What is under the pointer. */
export interface Probe extends TipContent {
  marker?: ComponentChildren;
  pick?: () => void;
}

interface Props {
  label: string;
  height: number;
  /** Drawing is slow, so this must keep its identity until the picture changes. */
  draw: (width: number) => Plot.PlotOptions;
  /** Light marks on top, such as the slider's position, which move without a redraw. */
  overlay?: (frame: Frame) => ComponentChildren;
  probe?: (pointer: Pointer, frame: Frame) => Probe | null;
  /** Dragging along the axis selects a range; a double click selects none. */
  brush?: { axis: keyof Frame; onSelect: (range: Range | null) => void };
}

function axisOf(scale: Plot.Scale | undefined): Axis {
  return {
    pixel: (value) => scale?.apply(value),
    value: (pixel) => scale?.invert?.(pixel),
    extent: spanOf(scale?.range ?? []) ?? [0, 0],
  };
}

function plot(options: Plot.PlotOptions) {
  const svg = Plot.plot(options);
  // The chart is one image to a screen reader, so its parts need no labels.
  for (const part of svg.querySelectorAll("[aria-label]")) {
    part.setAttribute("data-mark", part.getAttribute("aria-label") ?? "");
    part.removeAttribute("aria-label");
  }
  const frame: Frame = { x: axisOf(svg.scale("x")), y: axisOf(svg.scale("y")) };
  return { parts: [...svg.children].filter((part) => part.tagName !== "style"), frame };
}

function pointerIn(event: MouseEvent): Pointer {
  const box = (event.currentTarget as Element).getBoundingClientRect();
  return { x: event.clientX - box.left, y: event.clientY - box.top };
}

function Selection({ frame, axis, pixels }: { frame: Frame; axis: keyof Frame; pixels: Range }) {
  const [x, y] = axis === "x" ? [pixels, frame.y.extent] : [frame.x.extent, pixels];
  return <rect class="selection" x={x[0]} y={y[0]} width={x[1] - x[0]} height={y[1] - y[0]} />;
}

/** A plot that fills its container's width, with a tooltip, picking and zoom. */
export function Chart({ label, height, draw, overlay, probe, brush }: Props) {
  const [box, width] = useWidth();
  const layer = useRef<SVGGElement>(null);
  const [pointer, setPointer] = useState<Pointer | null>(null);
  const [pressed, setPressed] = useState<Pointer | null>(null);
  const drawn = useMemo(
    () => (width ? plot({ ...draw(width), width, height }) : null),
    [draw, width, height],
  );
  useLayoutEffect(() => layer.current?.replaceChildren(...(drawn?.parts ?? [])), [drawn]);

  const dragged = (to: Pointer | null): Range | null => {
    if (!brush || !drawn || !pressed || !to) return null;
    const ends = [pressed, to].map((end) => clamp(end[brush.axis], drawn.frame[brush.axis].extent));
    const pixels = spanOf(ends);
    return pixels && pixels[1] - pixels[0] >= SHORTEST_DRAG ? pixels : null;
  };
  const release = (event: PointerEvent) => {
    const selected = dragged(pointerIn(event));
    setPressed(null);
    if (!drawn || !pressed) return;
    if (brush && selected) brush.onSelect(spanOf(selected.map(drawn.frame[brush.axis].value)));
    else probe?.(pointerIn(event), drawn.frame)?.pick?.();
  };
  const selection = dragged(pointer);
  const found = drawn && pointer && !selection ? probe?.(pointer, drawn.frame) : null;

  return (
    <div class="chart" ref={box}>
      <svg
        role="img"
        aria-label={label}
        width={width}
        height={height}
        style={{ cursor: found?.pick ? "pointer" : brush ? "crosshair" : "default" }}
        onPointerMove={(event) => setPointer(pointerIn(event))}
        onPointerLeave={() => setPointer(null)}
        onPointerDown={(event) => {
          if (event.button !== 0) return;
          event.currentTarget.setPointerCapture(event.pointerId);
          setPressed(pointerIn(event));
        }}
        onPointerUp={release}
        onDblClick={() => brush?.onSelect(null)}
      >
        <g ref={layer} text-anchor="middle" />
        <g data-mark="overlay">{drawn && overlay?.(drawn.frame)}</g>
        {found?.marker}
        {drawn && brush && selection && (
          <Selection frame={drawn.frame} axis={brush.axis} pixels={selection} />
        )}
      </svg>
      {pointer && found && <Tip {...found} {...pointer} width={width} />}
    </div>
  );
}
