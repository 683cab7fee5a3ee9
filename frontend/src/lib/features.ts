import type { FeatureView, ModelView, PartView } from "../api/types";

export const KIND_NAMES: Record<PartView["kind"], string> = {
  embedding: "embedding",
  crossed: "crossed",
  bucketized: "bucketized",
  one_hot: "one-hot",
  numeric: "numeric",
};

export function kindsOf(feature: FeatureView | undefined): string[] {
  return [...new Set(feature?.parts.map((part) => KIND_NAMES[part.kind]))];
}

/** False for a model that is known only through the training callback, whose figures are measured. */
export function hasCheckpoints(model: ModelView): boolean {
  return model.points.some((point) => point.checkpoint !== null);
}
