const SVG = "http://www.w3.org/2000/svg";
const MARGIN = 16;
const TITLE_HEIGHT = 30;
const CAPTION_GAP = 8;
const LINE_HEIGHT = 15;
const LETTER_WIDTH = 6.5;
const PNG_SCALE = 2;
const INLINED = [
  "fill",
  "fill-opacity",
  "stroke",
  "stroke-width",
  "stroke-opacity",
  "stroke-dasharray",
  "stroke-linejoin",
  "paint-order",
  "opacity",
  "font-family",
  "font-size",
  "font-weight",
  "text-anchor",
  "image-rendering",
];

function svgElement(name: string, attributes: Record<string, string | number>): SVGElement {
  const element = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  return element;
}

/** A browser computes a mixed colour in a notation that drawing programs cannot read. */
function portable(value: string): string {
  const channels = /^color\(srgb ([^/]+)\)$/.exec(value)?.[1]?.split(" ");
  return channels ? `rgb(${channels.map((channel) => Math.round(Number(channel) * 255)).join(", ")})` : value;
}

/** Writes what the style sheet decides into each element, in the light theme that documents expect. */
function inlineStyles(picture: SVGElement): void {
  const stage = Object.assign(document.createElement("div"), { className: "light chart" });
  document.body.appendChild(stage).append(picture);
  const elements = [...picture.querySelectorAll("*")];
  const styles = elements.map((element) => {
    const computed = getComputedStyle(element);
    return INLINED.map((name) => [name, portable(computed.getPropertyValue(name))] as const);
  });
  stage.remove();
  elements.forEach((element, i) => {
    element.removeAttribute("class");
    for (const [name, value] of styles[i] ?? []) element.setAttribute(name, value);
  });
}

/** The phrases in lines of at most `length` letters. Only a phrase longer than a line is cut, at a space. */
function inLines(phrases: string[], length: number): string[] {
  const lines: string[] = [];
  const piece = new RegExp(`\\S.{0,${length - 1}}(?= |$)|\\S.{0,${length - 1}}`, "gu");
  for (const phrase of phrases.flatMap((each) => each.match(piece) ?? [])) {
    const last = lines.at(-1);
    if (last && `${last} · ${phrase}`.length <= length) lines[lines.length - 1] = `${last} · ${phrase}`;
    else lines.push(phrase);
  }
  return lines;
}

function textAt(y: number, text: string, size: number, fill: string): SVGElement {
  return Object.assign(svgElement("text", { x: MARGIN, y, "font-size": size, fill }), { textContent: text });
}

/** A copy of the chart that stands by itself: with its title and facts, on white, with no need of our style sheet. */
export function standalone(chart: SVGSVGElement, title: string, facts: string[]): SVGElement {
  const width = Math.max(chart.width.baseVal.value, title.length * 7) + 2 * MARGIN;
  const bottom = MARGIN + TITLE_HEIGHT + chart.height.baseVal.value + CAPTION_GAP;
  const heading = textAt(MARGIN + 12, title, 13, "var(--text)");
  const caption = inLines(facts, Math.floor((width - 2 * MARGIN) / LETTER_WIDTH)).map((line, i) =>
    textAt(bottom + (i + 1) * LINE_HEIGHT, line, 11, "var(--muted)"),
  );
  const height = bottom + caption.length * LINE_HEIGHT + MARGIN;
  const body = svgElement("g", { transform: `translate(${MARGIN},${MARGIN + TITLE_HEIGHT})` });
  body.setAttribute("text-anchor", chart.getAttribute("text-anchor") ?? "start");
  body.append(...chart.cloneNode(true).childNodes);
  const picture = svgElement("svg", { width, height, viewBox: `0 0 ${width} ${height}` });
  picture.append(svgElement("rect", { width, height, fill: "white" }), heading, body, ...caption);
  inlineStyles(picture);
  return picture;
}

export function toSvg(picture: SVGElement): string {
  return new XMLSerializer().serializeToString(picture);
}

export async function toPng(picture: SVGElement): Promise<Blob> {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(toSvg(picture))}`;
  await image.decode();
  const canvas = new OffscreenCanvas(image.width * PNG_SCALE, image.height * PNG_SCALE);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
