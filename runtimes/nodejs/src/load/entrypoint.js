// Fission's rules for which file an entrypoint names.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { LoadError } = require("./describe.js");
const { EXTENSIONS, TYPESCRIPT_EXTENSIONS } = require("./format.js");

/** The console's default entrypoint, which has to work whatever the file is called. */
const DEFAULT_NAME = "main";
const USUAL_FILES = ["index.js", "index.mjs", "index.cjs", "main.js"];
const USUAL_TYPESCRIPT_FILES = ["index.ts", "index.mts", "index.cts", "index.tsx", "main.ts"];
const ALL_EXTENSIONS = [...EXTENSIONS, ...TYPESCRIPT_EXTENSIONS];

/**
 * @param {string} root
 * @param {string} name The entrypoint up to its first dot.
 */
function findFile(root, name) {
  const named = name ? namedFile(path.join(root, name)) : undefined;
  const file = named ?? (!name || name === DEFAULT_NAME ? defaultFile(root) : undefined);
  if (file) return file;
  const stem = name || "index";
  throw new LoadError(`the package has no ${stem}.js, ${stem}.mjs, ${stem}.cjs or ${stem}.ts`);
}

/** @param {string} stem A path without its extension. */
function namedFile(stem) {
  return (
    withExtension(stem, EXTENSIONS) ??
    folderMain(stem) ??
    withExtension(stem, TYPESCRIPT_EXTENSIONS) ??
    withExtension(path.join(stem, "index"), ALL_EXTENSIONS)
  );
}

/**
 * @param {string} stem
 * @param {string[]} extensions
 */
function withExtension(stem, extensions) {
  return extensions.map((extension) => stem + extension).find((file) => fs.existsSync(file));
}

/** @param {string} root */
function defaultFile(root) {
  const names = fs.readdirSync(root);
  const sources = names.filter((name) => ALL_EXTENSIONS.includes(path.extname(name)) && !name.endsWith(".d.ts"));
  const scripts = sources.filter((name) => EXTENSIONS.includes(path.extname(name)));
  const files = scripts.length > 0 ? scripts : sources;
  const main = declaredMain(root);
  const usual = [main, ...USUAL_FILES].find((candidate) => files.includes(candidate));
  if (usual) return path.join(root, usual);
  if (main && !missingMain(root)) return require.resolve(path.join(root, main));
  const source = USUAL_TYPESCRIPT_FILES.find((candidate) => sources.includes(candidate));
  if (source) return path.join(root, source);
  // `npm init` names an index.js, whether or not there is one. Any other absent file was meant.
  if (main && (main !== "index.js" || files.length === 0)) {
    throw new LoadError(`the package has no ${main}, which its package.json names as main`);
  }
  return files.length > 0 ? path.join(root, files.sort()[0]) : folderMain(root);
}

/**
 * Fission's older images load by `require`, which accepts a folder.
 * @param {string} folder
 */
function folderMain(folder) {
  try {
    return require.resolve(`${folder}/`);
  } catch {
    return undefined;
  }
}

/**
 * @param {string} root
 * @returns {string}
 */
function declaredMain(root) {
  try {
    return path.normalize(require(path.join(root, "package.json")).main);
  } catch {
    return "";
  }
}

/**
 * Whether package.json has a `main` that leads to no file.
 * @param {string} root
 */
function missingMain(root) {
  try {
    const main = declaredMain(root);
    if (main) require.resolve(path.join(root, main));
    return false;
  } catch {
    return true;
  }
}

module.exports = { findFile, missingMain };
