// From the head of `LOAD` to something that serves calls.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { logError } = require("../errors.js");
const { LoadError, describe } = require("./describe.js");
const { findFile } = require("./entrypoint.js");
const { USUAL_NAMES, findExport } = require("./export.js");
const { loadFile } = require("./file.js");
const { hookImports } = require("./loaders.js");

/**
 * @typedef {object} Load
 * @property {string} path A file or a folder.
 * @property {string} [entrypoint]
 * @property {string} [interface]
 * @property {string} [function]
 * @property {string} [namespace]
 * @property {string | number} [version]
 * @property {Record<string, string>} [env]
 * @property {number} [memory_bytes]
 */

hookImports();

/** @param {string} location A file or a folder. */
function locateCode(location) {
  // Stack traces name real paths.
  const real = fs.realpathSync.native(location);
  const isFolder = fs.statSync(real).isDirectory();
  return { real, isFolder, root: isFolder ? real : path.dirname(real) };
}

/**
 * @param {Load} request
 * @returns {Promise<import("../serve.js").Service>} Rejects with a message for the function's owner.
 */
async function load(request) {
  const kind = request.interface || "handler";
  if (!Object.hasOwn(USUAL_NAMES, kind)) throw new LoadError(`Node.js has no interface ${kind}`);
  const [fileName, exportName] = (request.entrypoint ?? "").split(".");
  const { real, isFolder, root } = locateCode(request.path);
  const file = isFolder ? findFile(root, fileName) : real;
  try {
    const adapter = require(`../interfaces/${kind}.js`);
    adapter.prepare?.(request);
    const listeningServers = kind === "handler" ? [] : prepareForApp();
    const { exports } = await loadFile(file, real);
    const { value } = await findExport(exports, exportName || undefined, kind, listeningServers.length > 0);
    return await adapter.accept(value, request);
  } catch (error) {
    const message = describe(error, root, file);
    if (!(error instanceof LoadError)) logError(error);
    throw new Error(message, { cause: error });
  }
}

/** Returns the list to which servers are added as they listen. */
function prepareForApp() {
  process.env.NODE_ENV ??= "production";
  const { interceptListening, listeningServers } = require("../interfaces/listening.js");
  interceptListening();
  return listeningServers;
}

module.exports = { load, locateCode };
