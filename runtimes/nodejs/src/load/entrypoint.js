// Fission's rules for which file and which export an entrypoint names.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { LoadError } = require("./describe.js");
const { EXTENSIONS } = require("./format.js");

/** The console's default entrypoint, which has to work whatever the file is called. */
const DEFAULT_NAME = "main";
const USUAL_FILES = ["index.js", "index.mjs", "index.cjs", "main.js"];

/**
 * @param {string} root
 * @param {string} name The entrypoint up to its first dot.
 */
function findFile(root, name) {
  const named = name ? namedFile(path.join(root, name)) : undefined;
  const file = named ?? (!name || name === DEFAULT_NAME ? defaultFile(root) : undefined);
  if (file) return file;
  const stem = name || "index";
  throw new LoadError(`the package has no ${stem}.js, ${stem}.mjs or ${stem}.cjs`);
}

/** @param {string} stem A path without its extension. */
function namedFile(stem) {
  return EXTENSIONS.map((extension) => stem + extension).find((file) => fs.existsSync(file)) ?? folderMain(stem);
}

/** @param {string} root */
function defaultFile(root) {
  const files = fs.readdirSync(root).filter((name) => EXTENSIONS.includes(path.extname(name)));
  const main = declaredMain(root);
  const usual = [main, ...USUAL_FILES].find((candidate) => files.includes(candidate));
  if (usual) return path.join(root, usual);
  if (main && !missingMain(root)) return require.resolve(path.join(root, main));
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

/**
 * @param {Record<string, any>} exports For CommonJS, `default` is `module.exports`.
 * @param {string | undefined} name
 * @returns {import("../serve.js").Handler}
 */
function findExport(exports, name) {
  const handler = name ? (exports[name] ?? exports.default?.[name]) : exports.default;
  if (typeof handler === "function") return handler;

  const functions = Object.entries({ ...exports.default, ...exports }).filter(([, value]) => typeof value === "function");
  const hint = functions.length > 0 ? ` (exported functions: ${functions.map(([key]) => key).join(", ")})` : "";
  const subject = name ? `the export "${name}"` : "the default export";
  throw new LoadError(`${subject} is ${handler === undefined ? "missing" : "not a function"}${hint}`);
}

module.exports = { findExport, findFile, missingMain };
