// Removes from a built project what it does not need in order to run.
"use strict";

const fs = require("node:fs");
const { readManifest } = require("../load/manifest.js");
const { readText } = require("./managers.js");

const CACHES = [".next/cache", "node_modules/.cache", ".yarn/cache", ".angular/cache", ".parcel-cache"];
/** Next.js reads these when it starts. */
const NEXT_CONFIGS = ["next.config.js", "next.config.mjs", "next.config.ts", "next.config.mts"];
/** What they build does not run without them, whatever command starts it. */
const HOSTING_PACKAGES = ["next", "@astrojs/node"];
/** What Nuxt and other users of Nitro build: a server with its own copy of its dependencies. */
const NITRO_SERVER = ".output/server/index.mjs";
/** A word of a command that names no package's program: Node.js, a manager, an option, a variable or a file of the project. */
const PLAIN_WORD = /^(node|npm|pnpm|yarn|run|start|production|-.*|[A-Z\d_]+|(?!.*node_modules).*[./].*)$/;

/** @param {string} folder */
function remove(folder) {
  fs.rmSync(folder, { recursive: true, force: true });
}

/** @param {string} text */
function wordsOf(text) {
  return text.match(/[\w@:./-]+/g) ?? [];
}

/**
 * The words of the commands that may start the server, and of the scripts that those run.
 * @param {Record<string, string>} scripts
 */
function startingWords(scripts) {
  const web = /^web:(.*)/m.exec(readText("Procfile"))?.[1];
  // NestJS's `start` compiles again, so the platform starts it by `start:prod`.
  const words = new Set(wordsOf(process.env.MEITNER_COMMAND || web || (scripts["start:prod"] ? "start:prod" : "start")));
  // The loop also visits the words that it adds.
  for (const word of words) {
    for (const name of [`pre${word}`, word, `post${word}`]) {
      if (Object.hasOwn(scripts, name)) for (const inner of wordsOf(String(scripts[name]))) words.add(inner);
    }
  }
  return [...words];
}

/**
 * Whether any of the words names the package, a file in it or one of its programs.
 * @param {string[]} words
 * @param {string} name
 */
function mentions(words, name) {
  const { bin } = readManifest(`node_modules/${name}`);
  const programs = typeof bin === "string" ? [name.split("/").pop()] : Object.keys(bin ?? {});
  return words.some((word) => {
    const bare = word.replace(/^(\.\/)?node_modules\/(\.bin\/)?/, "");
    return bare === name || bare.startsWith(`${name}/`) || programs.includes(bare);
  });
}

/** Before an install nothing tells what programs a package has, so any word that might be one counts. */
function mayStartWithDevelopment() {
  const { scripts = {}, devDependencies = {} } = readManifest(".");
  const words = startingWords(scripts);
  const isPlain = (/** @type {string} */ word) => PLAIN_WORD.test(word) || Object.hasOwn(scripts, word);
  return !words.every(isPlain) || Object.keys(devDependencies).some((name) => mentions(words, name));
}

/** @param {import("./managers.js").Manager} manager */
function pruneServer(manager) {
  const { scripts = {}, dependencies = {}, devDependencies = {} } = readManifest(".");
  const words = startingWords(scripts);
  const isNeeded = (/** @type {string} */ name) => mentions(words, name);
  if (fs.existsSync(NITRO_SERVER) && !Object.keys({ ...dependencies, ...devDependencies }).some(isNeeded)) {
    return ["node_modules", ".nuxt"].forEach(remove);
  }
  const imports = NEXT_CONFIGS.flatMap((file) => [...readText(file).matchAll(/\b(?:from|import|require)[\s(]*["']([^"']+)/g)]);
  words.push(...HOSTING_PACKAGES, ...imports.map(([, specifier]) => specifier));
  const needed = Object.keys(devDependencies).find((name) => !(name in dependencies) && isNeeded(name));
  if (needed) return console.log(`The development dependencies are kept, because the server starts with ${needed}.`);

  // Next.js would install TypeScript at each start, to read its configuration. That package needs no other.
  const keepsCompiler =
    NEXT_CONFIGS.some((file) => file.endsWith("ts") && fs.existsSync(file)) && fs.existsSync("node_modules/typescript");
  if (keepsCompiler) fs.cpSync("node_modules/typescript", ".meitner-typescript", { recursive: true });
  manager.prune();
  if (keepsCompiler) {
    remove("node_modules/typescript");
    fs.renameSync(".meitner-typescript", "node_modules/typescript");
  }
}

/** npm 10 installs a native package's build for musl beside the one for glibc. For Next.js that is 100 MB. */
function removeMuslBuilds() {
  const { header } = /** @type {any} */ (process.report.getReport());
  if (!header.glibcVersionRuntime || !fs.existsSync("node_modules")) return;
  const list = (/** @type {string} */ folder) => fs.readdirSync(folder).map((name) => `${folder}/${name}`);
  const packages = list("node_modules").flatMap((folder) => (folder.includes("@") ? list(folder) : folder));
  packages.filter((folder) => folder.includes("musl") && String(readManifest(folder).libc) === "musl").forEach(remove);
}

function removeUnused() {
  CACHES.forEach(remove);
  removeMuslBuilds();
}

module.exports = { mayStartWithDevelopment, pruneServer, removeUnused };
