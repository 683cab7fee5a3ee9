import { max, median, sum } from "d3-array";
import type { WeightsPoint } from "../api/types";
import { clamp, type Range, widthOf } from "../lib/range";
import { type Bin, binsOf, type Rebinned, rebin } from "./bins";

const MOST_BINS = 91;
/** Fewer values than this are each drawn as a spike. */
const FEWEST_FOR_A_SHAPE = 8;
/** One towering step, such as all zeros at the start, may be cut off at this many typical peaks. */
const PEAK_TOLERANCE = 2.5;

/** One step's histogram, ready to draw. */
export interface Layer extends Rebinned {
  step: number;
  bins: Bin[];
  nonFinite: number;
}

interface Axes {
  /** Of the values. */
  range: Range;
  steps: Range;
}

/** Every step on one grid. */
export interface Stack extends Axes {
  layers: Layer[];
  /** The count at which a layer has its full height. */
  peak: number;
}

/** `own` is where the values lie. On a wider `range`, finer bins keep their shape visible. */
export function stackOf(points: WeightsPoint[], axes: Axes, own: Range): Stack {
  const { range } = axes;
  const steps = points.map((point) => ({ ...point, bins: binsOf(point) }));
  const values = max(steps, ({ bins }) => sum(bins, (bin) => bin.count)) ?? 0;
  const wanted =
    (values < FEWEST_FOR_A_SHAPE ? MOST_BINS : clamp(1.2 * Math.sqrt(values), [9, 45])) *
    Math.max(1, widthOf(range) / widthOf(own));
  // An odd number, so that a lone value in the middle fills one bin and not half of two.
  const size = Math.min(MOST_BINS, Math.round(wanted)) | 1;
  const layers = steps.map(({ step, bins, non_finite }) => ({
    step,
    bins,
    nonFinite: non_finite,
    ...rebin(bins, range, size),
  }));
  const peaks = layers.map((layer) => max(layer.counts) ?? 0).filter((peak) => peak > 0);
  return { ...axes, layers, peak: Math.min(max(peaks) ?? 1, PEAK_TOLERANCE * (median(peaks) ?? 1)) };
}

function binAt({ range }: Stack, { counts }: Layer, index: number): Bin {
  const width = widthOf(range) / counts.length;
  return { low: range[0] + index * width, high: range[0] + (index + 1) * width, count: counts[index] ?? 0 };
}

export function binHolding(stack: Stack, layer: Layer, value: number): Bin {
  const size = layer.counts.length;
  const index = Math.floor(((value - stack.range[0]) / widthOf(stack.range)) * size);
  return binAt(stack, layer, clamp(index, [0, size - 1]));
}

/** A count's height, from 0 to 1. */
export function heightOf({ peak }: Stack, count: number, log: boolean): number {
  return Math.min(1, log ? Math.log1p(count) / Math.log1p(peak) : count / peak);
}

/** The line through the middle of each bin, from the floor and back to it. */
export function outline(stack: Stack, layer: Layer): [value: number, count: number][] {
  const tops = layer.counts.map((count, i): [number, number] => {
    const { low, high } = binAt(stack, layer, i);
    return [(low + high) / 2, count];
  });
  return [[stack.range[0], 0], ...tops, [stack.range[1], 0]];
}
