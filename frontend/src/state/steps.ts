import { computed, signal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";
import type { ModelView, Point } from "../api/types";
import { itemAt } from "../lib/steps";
import { place } from "./place";

const offers = signal<number[][]>([]);

/** Steps of the summaries on screen. The slider stops at these as well as at checkpoints. */
export const offeredSteps = computed(() => offers.value.flat());

/** The stop that the slider names, which a step from a link need not be. Null where there is no slider. */
export const sliderStep = signal<number | null>(null);

/** `steps` must keep their identity between renders. */
export function useOfferSteps(steps: number[] | null): void {
  useLayoutEffect(() => {
    if (!steps) return;
    offers.value = [...offers.peek(), steps];
    return () => {
      offers.value = offers.peek().filter((offer) => offer !== steps);
    };
  }, [steps]);
}

/** The model's point at the slider. */
export function currentPoint(model: ModelView): Point | undefined {
  return itemAt(model.points, place.value.step);
}
