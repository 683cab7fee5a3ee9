import { useEffect, useState } from "preact/hooks";
import { clamp } from "../lib/range";

const WIDTH = 300;
const GAP = 6;

/** How each term of the trade is written, and what it means in plain words. */
const GLOSSARY: [RegExp, string][] = [
  [
    /\braw outputs?\b/i,
    "The number that the model computes before it is turned into a probability. For a yes-or-no model, 0 is a 50% chance, +1 is 73% and −1 is 27%. For a model that predicts a quantity, it is usually the prediction itself.",
  ],
  [
    /\bshuffl(?:e[ds]?|ing)\b/i,
    "Each row gets this feature's value from another row, picked at random, and keeps its other values. The more the model's answers change, the more it relies on the feature.",
  ],
  [
    /\broot mean square\b/i,
    "A typical size that ignores the sign: square the values, average them, and take the square root.",
  ],
  [
    /\bstandard errors?\b/i,
    "How far the figure is likely to be off by chance alone. A gap of less than about two of these may be noise.",
  ],
  [
    /\bprincipal components\b/i,
    "The directions in which the categories' vectors differ most. Categories that the model treats alike tend to lie close together.",
  ],
  [/\beffective rank\b/i, "About how many of the embedding's dimensions are really in use."],
];

/** Shows its meaning when it is pointed at, touched or reached by keyboard. */
function Term({ word, meaning }: { word: string; meaning: string }) {
  const [box, setBox] = useState<DOMRect | null>(null);
  const open = (event: Event) => setBox((event.currentTarget as Element).getBoundingClientRect());
  const close = () => setBox(null);
  useEffect(() => {
    if (!box) return;
    addEventListener("scroll", close);
    return () => removeEventListener("scroll", close);
  }, [box]);
  const placed = ({ left, top, bottom }: DOMRect) => ({
    width: `${WIDTH}px`,
    left: `${clamp(left, [GAP, document.documentElement.clientWidth - WIDTH - GAP])}px`,
    ...(top < innerHeight / 2 ? { top: `${bottom + GAP}px` } : { bottom: `${innerHeight - top + GAP}px` }),
  });
  return (
    <>
      <button
        type="button"
        class="term"
        aria-description={meaning}
        onClick={open}
        onFocus={open}
        onMouseEnter={open}
        onBlur={close}
        onMouseLeave={close}
        onKeyDown={(event) => event.key === "Escape" && close()}
      >
        {word}
      </button>
      {box && (
        <span class="tip meaning" role="tooltip" style={placed(box)}>
          {meaning}
        </span>
      )}
    </>
  );
}

/** A text in which the first use of each term in the glossary explains itself. */
export function Terms({ text, glossary = GLOSSARY }: { text: string; glossary?: typeof GLOSSARY }) {
  const entry = glossary.find(([pattern]) => pattern.test(text));
  const found = entry?.[0].exec(text);
  if (!entry || !found) return text;
  const others = glossary.filter((each) => each !== entry);
  return (
    <>
      <Terms text={text.slice(0, found.index)} glossary={others} />
      <Term word={found[0]} meaning={entry[1]} />
      <Terms text={text.slice(found.index + found[0].length)} glossary={others} />
    </>
  );
}
