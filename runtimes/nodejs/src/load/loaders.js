// Teaches `require` and `import` to fall back on the base packages and `meitner`. Bundled packages are tried first, so they win.
// They also learn TypeScript, once they are led to some.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { NAMES, fallsBack, waitForBase } = require("../packages/index.js");
const { noteResolved } = require("./ahead.js");
const { EXTENSIONS, TYPESCRIPT_EXTENSIONS, isTypeScript } = require("./format.js");
const { findLibrary, load, resolveSync } = require("./hooks.js");

/** An import of a base package, of `meitner` or of TypeScript, or of a name that is computed. */
const NOTABLE_IMPORT = new RegExp(
  `\\b(?:from|import)[\\s(]*["'](?:(${NAMES.join("|")}|meitner)["'/]|(\\.[^"'\\n]*\\.[cm]?tsx?)["'])|\\bimport\\(\\s*[^\\s"']`,
  "g",
);

/** @type {any} Older versions have no public hooks for `require`. */
const commonjs = Module;

function hookImports() {
  const resolveFilename = commonjs._resolveFilename;
  commonjs._resolveFilename = function (
    /** @type {string} */ specifier,
    /** @type {any} */ parent,
    /** @type {unknown[]} */ ...rest
  ) {
    let file;
    try {
      file = resolveFilename.call(this, specifier, parent, ...rest);
    } catch (error) {
      if (fallsBack(specifier, error))
        return resolveFilename.call(this, specifier, parent, false, { paths: [path.dirname(waitForBase())] });
      file = findLibrary(error, specifier, parent?.filename);
      file ??= require("../typescript/resolve.js").findSource(specifier, parent?.filename, error);
    }
    if (isTypeScript(file)) require("../typescript/index.js").enableRequire();
    noteResolved(parent?.filename, specifier, file);
    return file;
  };
  commonjs.registerHooks?.({ resolve: resolveSync });
}

/**
 * Without `registerHooks`, hooks need a thread that is slow to start, so only code that needs them gets them.
 * @param {string} location The function's file or folder.
 * @param {boolean} needsDetection Whether the entry file is an ES module that Node.js would take for CommonJS.
 */
function prepareImports(location, needsDetection) {
  if (commonjs.registerHooks) {
    if (needsDetection) commonjs.registerHooks({ load });
    return;
  }
  const imports = notableImports(location, fs.statSync(location), EXTENSIONS);
  const isBundled = (/** @type {string} */ name) => fs.existsSync(path.join(location, "node_modules", name));
  const missing = imports.map(([, name]) => name).filter((name) => name && !isBundled(name));
  if (missing.some((name) => NAMES.includes(name))) awaitBase();
  if (needsDetection || missing.length > 0 || imports.some(([, name, source]) => !name && !source)) hookImportsInThread();
  if (imports.some(([, , source]) => source)) require("../typescript/index.js").enableImports();
}

/**
 * For a program that is otherwise left alone. NODE_PATH leads only `require` to `meitner`.
 * @param {string} folder
 * @param {string} script Code from the command line.
 */
function prepareLibraryImports(folder, script) {
  const imports = script
    ? [...script.matchAll(NOTABLE_IMPORT)]
    : notableImports(folder, fs.statSync(folder), [...EXTENSIONS, ...TYPESCRIPT_EXTENSIONS]);
  if (!imports.some(([, name]) => name === "meitner")) return;
  // A loader with a thread of its own does not ask the hooks of this one.
  hookImportsInThread();
}

/** The thread of the hooks cannot tell the agent that it waits, so this one waits for it. */
function awaitBase() {
  try {
    waitForBase();
  } catch {
    // The import reports it, if it is ever made.
  }
}

function hookImportsInThread() {
  Module.register(pathToFileURL(path.join(__dirname, "hooks.js")));
}

/**
 * @param {string} location
 * @param {fs.Stats | fs.Dirent} type
 * @param {string[]} extensions
 * @returns {RegExpMatchArray[]}
 */
function notableImports(location, type, extensions) {
  if (type.isFile()) {
    return extensions.includes(path.extname(location)) ? [...fs.readFileSync(location, "latin1").matchAll(NOTABLE_IMPORT)] : [];
  }
  if (!type.isDirectory() || path.basename(location) === "node_modules") return [];
  const entries = fs.readdirSync(location, { withFileTypes: true }).filter(({ name }) => !name.startsWith("."));
  return entries.flatMap((entry) => notableImports(path.join(location, entry.name), entry, extensions));
}

module.exports = { hookImports, hookImportsInThread, prepareImports, prepareLibraryImports };
