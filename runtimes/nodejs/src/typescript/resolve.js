// Finds the file that an import means by TypeScript's rules, when Node.js's own have found none.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { EXTENSIONS, TYPESCRIPT_EXTENSIONS, isTypeScript } = require("../load/format.js");
const { optionsFor } = require("./config.js");

const ENDINGS = [...TYPESCRIPT_EXTENSIONS, ...EXTENSIONS, ".json"];

/**
 * @param {string} specifier
 * @param {string | undefined} parent The file that imports.
 * @param {any} error Why Node.js found nothing. It is thrown if there is nothing.
 */
function findSource(specifier, parent, error) {
  const isAbsent = /MODULE_NOT_FOUND$|DIR_IMPORT$/.test(error?.code);
  if (!isAbsent || !parent || (parent.includes("/node_modules/") && !isTypeScript(parent))) throw error;
  const file = targets(specifier, parent).flatMap(spellings).find(isFile);
  if (!file) throw error;
  return fs.realpathSync(file);
}

/**
 * @param {string} specifier
 * @param {string} parent
 */
function targets(specifier, parent) {
  const folder = path.dirname(parent);
  if (/^(\.\.?(\/|$)|\/)/.test(specifier)) return [path.resolve(folder, specifier)];
  if (!isTypeScript(parent)) return [];
  const { baseUrl, paths = {}, pathsBase } = optionsFor(folder);
  // The pattern with the longest start wins, and one without a star before all others.
  const rank = (/** @type {string} */ pattern) => (pattern.includes("*") ? pattern.indexOf("*") : specifier.length + 1);
  const aliased = Object.keys(paths)
    .sort((a, b) => rank(b) - rank(a))
    .flatMap((pattern) => {
      const [start, end] = pattern.split("*");
      if (end === undefined ? specifier !== start : !specifier.startsWith(start) || !specifier.endsWith(end)) return [];
      const rest = specifier.slice(start.length, specifier.length - (end?.length ?? 0));
      return paths[pattern].map((/** @type {string} */ target) =>
        path.resolve(baseUrl ?? pathsBase, target.split("*").join(rest)),
      );
    });
  return baseUrl ? [...aliased, path.resolve(baseUrl, specifier)] : aliased;
}

/** @param {string} file */
function isFile(file) {
  return fs.existsSync(file) && fs.statSync(file).isFile();
}

/** @param {string} target */
function spellings(target) {
  return [
    target,
    target.replace(/\.([cm]?)js(x?)$/, ".$1ts$2"),
    target.replace(/\.js$/, ".tsx"),
    target.replace(/\.js$/, ".jsx"),
    ...ENDINGS.map((ending) => target + ending),
    ...ENDINGS.map((ending) => `${target}/index${ending}`),
  ];
}

module.exports = { findSource };
