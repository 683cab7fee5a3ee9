import { useRef, useState } from "preact/hooks";
import { host } from "../host/page";
import { Icon } from "../ui/Icon";
import { type Facts, phrasesOf, withFacts } from "./facts";
import { standalone, toPng, toSvg } from "./picture";
import { type Row, toCsv, toJson } from "./table";

const KEEP_URL_MS = 60_000;

interface Props {
  /** Names the file, and heads a picture. */
  title: string;
  facts: Facts;
  rows?: () => Promise<Row[]>;
  chart?: () => SVGSVGElement | null | undefined;
}

function save(content: BlobPart, title: string, extension: string): void {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  const words = title.toLowerCase().match(/[\p{L}\p{N}_]+/gu) ?? ["export"];
  // Firefox takes a download from our frame for a navigation, which TensorBoard's policy forbids.
  const link = (host ?? window).document.createElement("a");
  Object.assign(link, { href, download: `${words.join("-")}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_URL_MS);
}

export function ExportMenu({ title, facts, rows, chart }: Props) {
  const menu = useRef<HTMLDetailsElement>(null);
  const [message, setMessage] = useState("");
  const close = () => menu.current?.removeAttribute("open");
  const pictureAs = (encode: (picture: SVGElement) => BlobPart | Promise<BlobPart>) => () => {
    const drawn = chart?.();
    return drawn && encode(standalone(drawn, title, phrasesOf(facts)));
  };
  const tableAs = (encode: (rows: Row[]) => string) => async () =>
    rows && encode(withFacts(await rows(), { measure: title, ...facts }));
  const formats = Object.entries({
    ...(rows && { csv: tableAs(toCsv), json: tableAs(toJson) }),
    ...(chart && { svg: pictureAs(toSvg), png: pictureAs(toPng) }),
  });
  const run = async (extension: string, encode: (typeof formats)[number][1]) => {
    setMessage("Preparing…");
    try {
      const content = await encode();
      if (content) save(content, title, extension);
      setMessage(content ? "" : "There is no chart to save yet.");
      if (content) close();
    } catch (error) {
      setMessage((error as Error).message);
    }
  };
  return (
    <details
      class="export"
      ref={menu}
      onKeyDown={(event) => event.key === "Escape" && close()}
      onFocusOut={(event) => menu.current?.contains(event.relatedTarget as Node | null) || close()}
    >
      <summary class="icon-button" aria-label={`Export ${title}`} title="Export">
        <Icon name="download" />
      </summary>
      <div class="menu">
        {formats.map(([extension, encode]) => (
          <button
            key={extension}
            type="button"
            // Safari gives a pressed button no focus, which would close the menu before the click.
            onMouseDown={(event) => event.preventDefault()}
            onClick={() => run(extension, encode)}
          >
            {extension.toUpperCase()}
          </button>
        ))}
        {message && <p role="status">{message}</p>}
      </div>
    </details>
  );
}
