// Reads the tsconfig.json that applies to a file.
"use strict";

const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");

/** `extends` may form a cycle. */
const MAX_DEPTH = 8;
const STRING_OR_COMMENT = /("(?:\\.|[^"\\])*")|\/\/.*|\/\*[^]*?\*\//g;
const STRING_OR_LAST_COMMA = /("(?:\\.|[^"\\])*")|,(?=\s*[}\]])/g;

/** @typedef {Record<string, any>} Options `compilerOptions`, with `baseUrl` absolute, and the folder of `paths` as `pathsBase`. */

/** @type {Map<string, Options>} */
const byFolder = new Map();

/**
 * @param {string} folder
 * @returns {Options}
 */
function optionsFor(folder) {
  let options = byFolder.get(folder);
  if (options) return options;
  const file = path.join(folder, "tsconfig.json");
  if (fs.existsSync(file)) options = read(file, 0);
  else options = folder === path.dirname(folder) ? {} : optionsFor(path.dirname(folder));
  byFolder.set(folder, options);
  return options;
}

/**
 * @param {string} file
 * @param {number} depth
 * @returns {Options}
 */
function read(file, depth) {
  const { extends: parents = [], compilerOptions } = parse(file);
  const options = { ...compilerOptions };
  if (options.baseUrl) options.baseUrl = path.resolve(path.dirname(file), options.baseUrl);
  if (options.paths) options.pathsBase = path.dirname(file);
  const inherited = depth < MAX_DEPTH ? [parents].flat().flatMap((name) => findParent(name, file)) : [];
  return Object.assign({}, ...inherited.map((parent) => read(parent, depth + 1)), options);
}

/** @param {string} file JSON that may have comments, and commas at the ends of lists. */
function parse(file) {
  const text = fs.readFileSync(file, "utf8").replace(STRING_OR_COMMENT, "$1").replace(STRING_OR_LAST_COMMA, "$1");
  try {
    return JSON.parse(text.trim() || "{}") ?? {};
  } catch (error) {
    throw new Error(`${file} is not valid: ${/** @type {Error} */ (error).message}`, { cause: error });
  }
}

/**
 * None if it is absent, as a development dependency is after the build.
 * @param {string} name
 * @param {string} child
 */
function findParent(name, child) {
  for (const candidate of [name, `${name}.json`, `${name}/tsconfig.json`]) {
    try {
      const file = createRequire(child).resolve(candidate);
      if (file.endsWith(".json")) return [file];
    } catch {
      // The next spelling may be the right one.
    }
  }
  return [];
}

module.exports = { optionsFor };
