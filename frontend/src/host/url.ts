import { effect } from "@preact/signals";
import { isExact } from "../lib/search";
import { readHash, writeHash } from "../state/hash";
import { HOME, type Place, place } from "../state/place";
import { host } from "./page";

// Browsers limit how often the history may be written, and a slider would pass that limit.
const WRITE_DELAY_MS = 150;

const page = host ?? window;

export function hrefOf(target: Place): string {
  const { pathname, search, hash } = page.location;
  return pathname + search + writeHash(hash, target);
}

const inAddress = () => writeHash("", readHash(page.location.hash));

/** Back undoes a move to another page, which includes one card shown alone. It skips mere settings. */
function isAnotherPage(from: Place, to: Place): boolean {
  const alone = isExact(to.search) && to.search !== from.search;
  return alone || (["view", "model", "feature", "source"] as const).some((key) => from[key] !== to[key]);
}

/** Our part of the address as it was last written or read. */
let known: string | undefined;

function write(method: "pushState" | "replaceState", target: Place): void {
  page.history[method](page.history.state, "", hrefOf(target));
  known = inAddress();
}

/** The place that the current entry of the history stands for, though the address may lag behind it. */
let current = HOME;

/** Changes the place without making a stop for Back, for what the user did not choose. */
export function amend(change: Partial<Place>): void {
  current = { ...place.value, ...change };
  place.value = current;
  write("replaceState", current);
}

/** Restores the place from the address bar and keeps it there. */
export function keepPlaceInUrl(): void {
  const restore = () => {
    // A change to TensorBoard's own keys must not undo what is still to be written.
    if (inAddress() === known) return;
    known = inAddress();
    current = readHash(page.location.hash);
    place.value = current;
  };
  restore();
  page.addEventListener("hashchange", restore);
  effect(() => {
    const target = place.value;
    if (isAnotherPage(current, target)) {
      write("replaceState", current);
      write("pushState", target);
    }
    current = target;
    const before = inAddress();
    const timer = setTimeout(() => {
      // Otherwise Back has moved to another entry, whose event is still to come.
      if (inAddress() === before) write("replaceState", target);
    }, WRITE_DELAY_MS);
    return () => clearTimeout(timer);
  });
}
