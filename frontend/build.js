// Writes the one file that the Python package ships: script, styles and licences.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const BUNDLE = "../tb_featimp/static/index.js";
const shared = {
  bundle: true,
  minify: true,
  write: false,
  target: ["chrome111", "firefox115", "safari16.4"],
};

/** The licence of every package that has code in the bundle, as a comment. */
function licences(metafile) {
  const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
  const packages = new Set(inputs.flatMap((path) => path.match(/^node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const texts = [...packages].sort().map((folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    return `${folder.replace("node_modules/", "")}\n${readFileSync(`${folder}/${file}`, "utf8").trim()}`;
  });
  return texts.join("\n\n").replaceAll("\r", "").replace(/^/gm, "// ").replace(/ +$/gm, "");
}

const styles = buildSync({ ...shared, entryPoints: ["src/styles/index.css"] });
const script = buildSync({
  ...shared,
  entryPoints: ["src/index.tsx"],
  format: "esm",
  metafile: true,
  legalComments: "none",
  define: { STYLES: JSON.stringify(styles.outputFiles[0].text) },
});
writeFileSync(BUNDLE, `${script.outputFiles[0].text}${licences(script.metafile)}\n`);
