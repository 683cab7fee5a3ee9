import { widthOf } from "../lib/range";
import type { Frame } from "./Chart";

// A bitmap cannot follow the theme, so these suit both, and weak cells fade into the page.
const POSITIVE = [239, 108, 0];
const NEGATIVE = [126, 98, 214];
const NOT_FINITE = [0, 158, 115, 255];

/** A picture with one pixel per cell, as a data URL. Cells run from -1 to 1. */
export function rasterUrl(cells: (number | null)[][]): string {
  const [width, height] = [cells[0]?.length || 1, cells.length || 1];
  const pixels = new ImageData(width, height);
  cells.flat().forEach((cell, i) => {
    const rgba = cell === null ? NOT_FINITE : [...(cell < 0 ? NEGATIVE : POSITIVE), Math.abs(cell) * 255];
    pixels.data.set(rgba, i * 4);
  });
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d")?.putImageData(pixels, 0, 0);
  return canvas.toDataURL();
}

/** Stretches such a picture over a chart's frame. */
export function Raster({ url, frame: { x, y } }: { url: string; frame: Frame }) {
  const box = { x: x.extent[0], y: y.extent[0], width: widthOf(x.extent), height: widthOf(y.extent) };
  return <image href={url} {...box} preserveAspectRatio="none" />;
}
