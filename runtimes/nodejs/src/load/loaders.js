// Teaches `require` and `import` to fall back on the base packages. Bundled packages are tried first, so they win.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { NAMES, fallsBack, waitForBase } = require("../packages/index.js");
const { EXTENSIONS } = require("./format.js");
const { load, resolveSync } = require("./hooks.js");

/** An import of a base package, or of a name that is computed. */
const MAY_IMPORT_BASE = new RegExp(`\\b(from|import)[\\s(]*["'](${NAMES.join("|")})["'/]|\\bimport\\(\\s*[^\\s"']`);

/** @type {any} Older versions have no public hooks for `require`. */
const commonjs = Module;

const resolveFilename = commonjs._resolveFilename;
commonjs._resolveFilename = function (
  /** @type {string} */ specifier,
  /** @type {unknown} */ parent,
  /** @type {unknown[]} */ ...rest
) {
  try {
    return resolveFilename.call(this, specifier, parent, ...rest);
  } catch (error) {
    if (!fallsBack(specifier, error)) throw error;
    return resolveFilename.call(this, specifier, parent, false, { paths: [path.dirname(waitForBase())] });
  }
};

Module.registerHooks?.({ resolve: resolveSync });

/**
 * Without `registerHooks`, hooks need a thread that is slow to start, so only code that needs them gets them.
 * @param {string} location The function's file or folder.
 * @param {boolean} needsDetection Whether the entry file is an ES module that Node.js would take for CommonJS.
 */
function prepareImports(location, needsDetection) {
  if (commonjs.registerHooks) {
    if (needsDetection) commonjs.registerHooks({ load });
  } else if (needsDetection || mayImportBase(location, fs.statSync(location))) {
    Module.register(pathToFileURL(path.join(__dirname, "hooks.js")));
  }
}

/**
 * @param {string} location
 * @param {fs.Stats | fs.Dirent} type
 * @returns {boolean}
 */
function mayImportBase(location, type) {
  if (type.isFile())
    return EXTENSIONS.includes(path.extname(location)) && MAY_IMPORT_BASE.test(fs.readFileSync(location, "latin1"));
  if (!type.isDirectory() || path.basename(location) === "node_modules") return false;
  return fs.readdirSync(location, { withFileTypes: true }).some((entry) => mayImportBase(path.join(location, entry.name), entry));
}

module.exports = { prepareImports };
