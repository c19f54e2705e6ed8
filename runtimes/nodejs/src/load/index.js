// From a path and an entrypoint to a handler.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { logError } = require("../errors.js");
const { LoadError, describe } = require("./describe.js");
const { findExport, findFile } = require("./entrypoint.js");
const { isDetected, isModule } = require("./format.js");
const { prepareImports } = require("./loaders.js");

/**
 * @param {string} location A file or a folder.
 * @param {string} entrypoint
 * @returns {Promise<import("../serve.js").Handler>} Rejects with a message for the function's owner.
 */
async function load(location, entrypoint) {
  const [fileName, exportName] = entrypoint.split(".");
  // Stack traces name real paths.
  const real = fs.realpathSync.native(location);
  const isFolder = fs.statSync(real).isDirectory();
  const root = isFolder ? real : path.dirname(real);
  const file = isFolder ? findFile(root, fileName) : real;
  try {
    const source = fs.readFileSync(file, "utf8");
    const esm = isModule(file, source);
    prepareImports(real, esm && !isDetected(file));
    const exports = esm ? await import(pathToFileURL(file).href) : { default: require(file) };
    return findExport(exports, exportName);
  } catch (error) {
    const message = describe(error, root, file);
    if (!(error instanceof LoadError)) logError(error);
    throw new Error(message, { cause: error });
  }
}

module.exports = { load };
