function compiled(pattern: string): RegExp | null {
  try {
    return new RegExp(pattern, "i");
  } catch {
    return null;
  }
}

/** Matches names that hold the text as typed, or that fit it as a regular expression. Case is ignored. */
export function matcher(search: string): (name: string) => boolean {
  const text = search.trim();
  const pattern = compiled(text);
  return (name) => name.toLowerCase().includes(text.toLowerCase()) || (pattern?.test(name) ?? false);
}

/** The search that finds this name and no other. */
export function exactly(name: string): string {
  return `^${name.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")}$`;
}

export const isExact = (search: string) => search.startsWith("^") && search.endsWith("$");
