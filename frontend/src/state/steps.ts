import { computed, signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { ModelView, Point } from "../api/types";
import { itemAt } from "../lib/steps";
import { place } from "./place";

const offers = signal<{ step: number }[][]>([]);

/** Steps of the summaries on screen. The slider stops at these as well as at checkpoints. */
export const offeredSteps = computed(() => offers.value.flat().map((point) => point.step));

export function useOfferSteps(points: { step: number }[] | undefined): void {
  useEffect(() => {
    if (!points) return;
    offers.value = [...offers.peek(), points];
    return () => {
      offers.value = offers.peek().filter((offer) => offer !== points);
    };
  }, [points]);
}

/** The model's point at the slider. */
export function currentPoint(model: ModelView): Point | undefined {
  return itemAt(model.points, place.value.step);
}
