import { effect } from "@preact/signals";
import { readHash, writeHash } from "../state/hash";
import { type Place, place } from "../state/place";
import { host } from "./page";

// Browsers limit how often the history may be written, and a slider would pass that limit.
const WRITE_DELAY_MS = 150;

const page = host ?? window;

export function hrefOf(target: Place): string {
  const { pathname, search, hash } = page.location;
  return pathname + search + writeHash(hash, target);
}

/** Restores the place from the address bar and keeps it there. Each new page is a stop for Back. */
export function keepPlaceInUrl(): void {
  const restore = () => {
    place.value = readHash(page.location.hash);
  };
  restore();
  page.addEventListener("hashchange", restore);
  effect(() => {
    const target = place.value;
    const write = () => {
      const { view, feature } = readHash(page.location.hash);
      const turned = view !== target.view || feature !== target.feature;
      page.history[turned ? "pushState" : "replaceState"](page.history.state, "", hrefOf(target));
    };
    const timer = setTimeout(write, WRITE_DELAY_MS);
    return () => clearTimeout(timer);
  });
}
