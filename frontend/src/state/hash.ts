import { HOME, type Place, SETTINGS } from "./place";

// TensorBoard's convention for a plugin's keys in the hash that all tabs share.
const PREFIX = "p.feature_importance.";
const KEYS = Object.keys(SETTINGS) as (keyof Place)[];

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A value that makes no sense leaves its setting at the default. */
export function readHash(hash: string): Place {
  const given = new URLSearchParams(hash.slice(1));
  const settings = KEYS.flatMap((key) => {
    const text = given.get(PREFIX + key);
    if (text === null) return [];
    const value = typeof HOME[key] === "string" ? text : parseJson(text);
    return SETTINGS[key].accepts(value) ? [[key, value]] : [];
  });
  return { ...HOME, ...Object.fromEntries(settings) };
}

/** Writes the settings that differ from their defaults, and leaves TensorBoard's own keys alone. */
export function writeHash(hash: string, place: Place): string {
  const others = hash
    .slice(1)
    .split("&")
    .filter((entry) => entry && !entry.startsWith(PREFIX));
  const asText = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  const ours = KEYS.filter((key) => asText(place[key]) !== asText(HOME[key])).map(
    (key) => `${PREFIX}${key}=${encodeURIComponent(asText(place[key]))}`,
  );
  return `#${[...others, ...ours].join("&")}`;
}
