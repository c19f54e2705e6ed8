// Runs an entry file, whatever its format and language.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const { pathToFileURL } = require("node:url");
const { isDetected, isModule, isTypeScript } = require("./format.js");
const { prepareImports } = require("./loaders.js");

/**
 * @param {string} file
 * @param {string} location The function's folder, or the file itself if that is all there is.
 * @param {boolean} isMain Whether it is to be `require.main`, as a server's is.
 * @returns {Promise<{exports: import("./export.js").Exports}>}
 */
async function loadFile(file, location, isMain = false) {
  if (isTypeScript(file)) return run(file, isMain, require("../typescript/index.js").prepareEntry(file));
  const esm = isModule(file, fs.readFileSync(file, "utf8"));
  try {
    prepareImports(location, esm && !isDetected(file));
    return await run(file, isMain, esm ? pathToFileURL(file).href : undefined);
  } catch (error) {
    // A single file is called main.js whatever its language. Only code that is not JavaScript pays for finding that out.
    if (file !== location || !(error instanceof SyntaxError)) throw error;
    const typescript = require("../typescript/index.js");
    if (!typescript.adopt(file)) throw error;
    return run(file, isMain, typescript.prepareEntry(file));
  }
}

/**
 * @param {string} file
 * @param {boolean} isMain
 * @param {string | undefined} url Only for an ES module.
 */
async function run(file, isMain, url) {
  if (url) return { exports: await import(url) };
  return { exports: { default: isMain ? Reflect.get(Module, "_load")(file, null, true) : require(file) } };
}

module.exports = { loadFile };
