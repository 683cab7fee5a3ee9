import type { ModelView, Overview } from "../api/types";

/** For a view that has something to show even where the logdir holds no model. */
export interface LogdirProps {
  overview: Overview;
  model: ModelView | null;
}

export interface ModelProps extends LogdirProps {
  model: ModelView;
}
