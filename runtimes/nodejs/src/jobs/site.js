// Finds the folder that holds a static site.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { fail } = require("./run.js");

/** Where site generators write, the likeliest first. A star is any one folder that is not hidden. */
const OUTPUTS = [
  ...["dist", "build", "out", ".output/public", "dist/*/browser", "dist/*", "build/client", "_site", "public"],
  ...[".vitepress/dist", "*/.vitepress/dist", "*/.vuepress/dist", "*/dist"],
];

/** @param {string} folder */
function entriesOf(folder) {
  return fs.existsSync(folder) && fs.statSync(folder).isDirectory() ? fs.readdirSync(folder) : [];
}

/** @param {string} pattern */
function expand(pattern) {
  const [before, after] = pattern.split("*");
  if (after === undefined) return [pattern];
  const names = entriesOf(before || ".").filter((name) => !name.startsWith(".") && name !== "node_modules");
  return names.map((name) => before + name + after);
}

/** @param {string} folder */
function hasIndex(folder) {
  return fs.existsSync(path.join(folder, "index.html"));
}

/**
 * @param {string} file Or a folder, with all that it holds.
 * @param {number} time
 * @returns {boolean}
 */
function changedSince(file, time) {
  const stats = fs.lstatSync(file);
  return (
    stats.ctimeMs >= time || (stats.isDirectory() && entriesOf(file).some((name) => changedSince(path.join(file, name), time)))
  );
}

/**
 * Ends the build if there is none.
 * @param {string | undefined} named The folder that the function names.
 * @param {number | undefined} builtSince When the build script began, if there is one.
 */
function findSite(named, builtSince) {
  if (named) {
    if (path.relative(".", named).startsWith("..")) fail(`The site's folder ${named} is outside the project.`);
    return hasIndex(named) ? named : fail(`The site's folder ${named} has no index.html.`);
  }
  const usual = OUTPUTS.flatMap(expand).filter(hasIndex);
  if (builtSince === undefined) {
    return [".", ...usual].find(hasIndex) ?? fail("There is no index.html, and package.json has no build script to make one.");
  }
  // An index.html that was there before may be a template, so it counts only if the build added to its folder.
  const made = [...usual, ...expand("*").filter(hasIndex)].find((folder) =>
    changedSince(path.join(folder, "index.html"), builtSince),
  );
  return (
    made ??
    usual.find((folder) => changedSince(folder, builtSince)) ??
    fail("The build script made no folder with an index.html. Give the site's folder as the entrypoint.")
  );
}

module.exports = { findSite };
