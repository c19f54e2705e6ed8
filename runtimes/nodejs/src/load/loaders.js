// Teaches `require` and `import` to fall back on the base packages. Bundled packages are tried first, so they win.
// They also learn TypeScript, once they are led to some.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { NAMES, fallsBack, waitForBase } = require("../packages/index.js");
const { noteResolved } = require("./ahead.js");
const { EXTENSIONS, isTypeScript } = require("./format.js");
const { load, resolveSync } = require("./hooks.js");

/** An import of a base package or of TypeScript, or of a name that is computed. */
const NOTABLE_IMPORT = new RegExp(
  `\\b(?:from|import)[\\s(]*["'](?:(${NAMES.join("|")})["'/]|(\\.[^"'\\n]*\\.[cm]?tsx?)["'])|\\bimport\\(\\s*[^\\s"']`,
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
      file = require("../typescript/resolve.js").findSource(specifier, parent?.filename, error);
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
  const imports = notableImports(location, fs.statSync(location));
  const isBundled = (/** @type {string} */ name) => fs.existsSync(path.join(location, "node_modules", name));
  const needsBase = imports.some(([, name]) => name && !isBundled(name));
  if (needsBase) awaitBase();
  if (needsDetection || needsBase || imports.some(([, name, source]) => !name && !source)) hookImportsInThread();
  if (imports.some(([, , source]) => source)) require("../typescript/index.js").enableImports();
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
 * @returns {RegExpMatchArray[]}
 */
function notableImports(location, type) {
  if (type.isFile()) {
    return EXTENSIONS.includes(path.extname(location)) ? [...fs.readFileSync(location, "latin1").matchAll(NOTABLE_IMPORT)] : [];
  }
  if (!type.isDirectory() || path.basename(location) === "node_modules") return [];
  const entries = fs.readdirSync(location, { withFileTypes: true }).filter(({ name }) => !name.startsWith("."));
  return entries.flatMap((entry) => notableImports(path.join(location, entry.name), entry));
}

module.exports = { hookImports, hookImportsInThread, prepareImports };
