import { host } from "./page";

/** Follows TensorBoard's own dark mode switch, or the system's where there is no TensorBoard around us. */
export function followTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const dark = host ? host.document.body.classList.contains("dark-mode") : system.matches;
    document.documentElement.classList.toggle("dark", dark);
  };
  apply();
  if (host) new MutationObserver(apply).observe(host.document.body, { attributeFilter: ["class"] });
  else system.addEventListener("change", apply);
}

/** A frame inherits no fonts, so TensorBoard's declarations of Roboto are repeated here. */
export function borrowFonts(): void {
  if (!host) return;
  const root = new URL(".", host.location.href);
  const faces = [...host.document.querySelectorAll("style")]
    .flatMap((style) => style.textContent.match(/@font-face\s*{[^}]*Roboto[^}]*}/g) ?? [])
    .map((face) => face.replaceAll("url(/", `url(${root}`));
  document.head.append(Object.assign(document.createElement("style"), { textContent: faces.join("") }));
}
