import { render as mount } from "preact";
import { reloadAll } from "./api/cache";
import { followTraining } from "./api/follow";
import type { HtmlReport } from "./api/types";
import { borrowFonts, followTheme } from "./host/appearance";
import { isVisible } from "./host/page";
import { onReload } from "./host/reload";
import { keepPlaceInUrl } from "./host/url";
import { ReportPage } from "./report/ReportPage";
import { App } from "./shell/App";

/** The style sheet, put here by build.js. */
declare const STYLES: string;

function preparePage(): void {
  document.documentElement.lang = "en";
  document.title ||= "Feature Importance";
  document.head.append(Object.assign(document.createElement("style"), { textContent: STYLES }));

  followTheme();
}

/** TensorBoard's entry point. */
export function render(): void {
  preparePage();
  borrowFonts();
  keepPlaceInUrl();
  onReload(reloadAll);
  followTraining(isVisible);
  mount(<App />, document.body.appendChild(document.createElement("div")));
}

const embedded = document.getElementById("featimp-report")?.textContent;
if (embedded) {
  preparePage();
  const report: HtmlReport = JSON.parse(embedded);
  mount(<ReportPage {...report} />, document.body.appendChild(document.createElement("div")));
}
