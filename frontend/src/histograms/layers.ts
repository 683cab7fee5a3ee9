import { max, median, sum } from "d3-array";
import type { WeightsPoint } from "../api/types";
import { clamp, type Range, widthOf } from "../lib/range";
import { type Bin, binsOf, regroup, roundEdges } from "./bins";

const MOST_BINS = 91;
/** Fewer values than this are each drawn as a spike. */
const FEWEST_FOR_A_SHAPE = 8;
/** One towering step, such as all zeros at the start, may be cut off at this many typical peaks. */
const PEAK_TOLERANCE = 2.5;
/** A bin this many times as wide as was wanted is drawn flat, since a slope would suggest detail. */
const COARSE = 3;

/** One step's histogram, ready to draw. */
export interface Layer {
  step: number;
  /** The filled bins, as fine as they are known. */
  known: Bin[];
  /** Those that are drawn, which cover the axis. */
  bins: Bin[];
  nonFinite: number;
}

interface Axes {
  /** Of the values. */
  range: Range;
  steps: Range;
  /** Of the bins that are wanted. A layer has these where its counts are known that finely. */
  edges: number[];
}

/** Every step on the same axes. */
export interface Stack extends Axes {
  layers: Layer[];
  /** That of most bins. A bin of another width is as high as its count per this width. */
  binWidth: number;
  /** The level at which a layer has its full height. */
  peak: number;
}

/** `own` is where the values lie. On a wider `range`, finer bins keep their shape visible. */
export function edgesFor(points: WeightsPoint[], range: Range, own: Range): number[] {
  const values = max(points, ({ histogram }) => sum(histogram.counts)) ?? 0;
  const wanted =
    (values < FEWEST_FOR_A_SHAPE ? MOST_BINS : clamp(1.2 * Math.sqrt(values), [9, 45])) *
    Math.max(1, widthOf(range) / widthOf(own));
  return roundEdges(range, Math.min(MOST_BINS, wanted));
}

export function layerOf(point: WeightsPoint, edges: number[]): Layer {
  const known = binsOf(point);
  return { step: point.step, known, bins: regroup(known, edges), nonFinite: point.non_finite };
}

const wantedWidth = ({ edges: [first = 0, second = 0] }: Axes) => second - first;

/** A bin's count, scaled so that a wider bin stands no higher for being wider. */
export function levelOf({ binWidth }: Pick<Stack, "binWidth">, bin: Bin | undefined): number {
  return bin ? (bin.count * binWidth) / (bin.high - bin.low) : 0;
}

export function stackOf(points: WeightsPoint[], axes: Axes): Stack {
  const layers = points.map((point) => layerOf(point, axes.edges));
  const widths = layers.flatMap(({ bins }) => bins.flatMap((bin) => (bin.count ? [bin.high - bin.low] : [])));
  const binWidth = median(widths) ?? wantedWidth(axes);
  const peaks = layers.flatMap(({ bins }) => max(bins, (bin) => levelOf({ binWidth }, bin)) || []);
  const peak = Math.min(max(peaks) ?? 1, PEAK_TOLERANCE * (median(peaks) ?? 1));
  return { ...axes, layers, binWidth, peak };
}

export function binHolding({ range }: Stack, { bins }: Layer, value: number): Bin | undefined {
  return bins.find((bin) => clamp(value, range) < bin.high) ?? bins.at(-1);
}

/** A level's height, from 0 to 1. */
export function heightOf({ peak }: Stack, level: number, log: boolean): number {
  return Math.min(1, log ? Math.log1p(level) / Math.log1p(peak) : level / peak);
}

/** Whether a bin holds values and is much wider than was wanted. */
export function isCoarse(stack: Stack, { low, high, count }: Bin): boolean {
  return count > 0 && high - low > COARSE * wantedWidth(stack);
}

/** The line over the top of each bin, from the floor and back to it. */
export function outline(stack: Stack, layer: Layer): [value: number, level: number][] {
  const tops = layer.bins.flatMap((bin) => {
    const [low, high] = [clamp(bin.low, stack.range), clamp(bin.high, stack.range)];
    const inset = Math.min(wantedWidth(stack), high - low) / 8;
    const values = isCoarse(stack, bin) ? [low + inset, high - inset] : [(low + high) / 2];
    return low < high ? values.map((value): [number, number] => [value, levelOf(stack, bin)]) : [];
  });
  return [[stack.range[0], 0], ...tops, [stack.range[1], 0]];
}
