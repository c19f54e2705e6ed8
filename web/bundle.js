// Packs each file of libraries/ into vendor/, with the fonts and all their licences. vendor/ is committed, so that
// building the binary needs no Node.js. With --check it writes nothing, and fails if vendor/ is not what it would write.

import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const FONTS = ["inter", "jetbrains-mono"];

process.chdir(fileURLToPath(new URL(".", import.meta.url)));

/** @param {string} folder A package's. */
function licenceOf(folder) {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const file = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  if (!file) throw new Error(`${name} has no licence file`);
  return `===== ${name} ${version} =====\n\n${readFileSync(`${folder}/${file}`, "utf8").trim()}\n`;
}

function pack() {
  const { outputFiles, metafile } = buildSync({
    entryPoints: ["libraries/*.js"],
    entryNames: "[name].min",
    outdir: "vendor",
    format: "esm",
    target: "es2022",
    legalComments: "none",
    bundle: true,
    minify: true,
    metafile: true,
    write: false,
  });
  /** @type {Map<string, Buffer>} */
  const files = new Map();
  for (const { path, contents } of outputFiles) {
    const name = basename(path, ".min.js");
    files.set(`${name}.min.js`, Buffer.from(contents));
    files.set(`${name}.min.d.ts`, Buffer.from(`export * from "../libraries/${name}.js";\n`));
  }
  const packages = Object.keys(metafile.inputs).flatMap((path) => path.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
  for (const font of FONTS) {
    const folder = `node_modules/@fontsource-variable/${font}`;
    files.set(`${font}.woff2`, readFileSync(`${folder}/files/${font}-latin-wght-normal.woff2`));
    packages.push(folder);
  }
  return files.set("LICENSES.txt", Buffer.from([...new Set(packages)].sort().map(licenceOf).join("\n")));
}

const files = pack();
if (process.argv.includes("--check")) {
  const found = readdirSync("vendor");
  if (found.length !== files.size || !found.every((name) => files.get(name)?.equals(readFileSync(`vendor/${name}`)))) {
    console.error("web/vendor is not what web/package-lock.json gives; run `npm ci && node bundle.js` in web/");
    process.exitCode = 1;
  }
} else {
  rmSync("vendor", { recursive: true, force: true });
  mkdirSync("vendor");
  for (const [name, content] of files) writeFileSync(`vendor/${name}`, content);
}
