// Runs TypeScript with no build: each file is compiled as it is loaded. Plain JavaScript never loads this module.
"use strict";

const Module = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { TYPESCRIPT_EXTENSIONS, isTypeScript } = require("../load/format.js");
const { hookImportsInThread } = require("../load/loaders.js");
const { declaredType } = require("../load/manifest.js");
const { waitForBase } = require("../packages/index.js");
const { CompileError, compile, syntaxErrorAs } = require("./compile.js");
const { MARK, load, resolveSync } = require("./hooks.js");

/** @type {any} */
const commonjs = Module;
/** @type {Map<string, string>} An entry file is compiled to learn its format, and need not be compiled again. */
const compiled = new Map();
let takesRequire = false;
let takesImport = false;

/**
 * @param {any} module
 * @param {string} file
 */
function requireSource(module, file) {
  module._compile(compiled.get(file) ?? compile(file, "cjs"), file, "commonjs");
}

function enableRequire() {
  if (takesRequire) return;
  takesRequire = true;
  process.setSourceMapsEnabled(true);
  // A loader that the function brings, such as ts-node, keeps its place.
  for (const extension of TYPESCRIPT_EXTENSIONS) commonjs._extensions[extension] ??= requireSource;
}

function enableImports() {
  if (takesImport) return;
  takesImport = true;
  enableRequire();
  // Here the wait can be reported to the agent, which it cannot from the thread of the hooks.
  waitForBase();
  if (commonjs.registerHooks) {
    commonjs.registerHooks({ load, resolve: resolveSync });
  } else {
    hookImportsInThread();
    Module.register(pathToFileURL(path.join(__dirname, "hooks.js")));
  }
  if (process.env.MEITNER_DEBUG_PORT) require("../debug/index.js").nameImports();
}

/**
 * As with `tsc`, a file is CommonJS unless its name or its package says otherwise. One that awaits at its top level cannot be.
 * @param {string} file
 * @returns {string | undefined} The URL to import, if it is an ES module.
 */
function prepareEntry(file) {
  enableRequire();
  const isDeclared =
    file.endsWith(".mts") || (!file.endsWith(".cts") && declaredType(path.dirname(file), process.cwd()) === "module");
  if (!isDeclared && compileAsCommonjs(file)) return undefined;
  enableImports();
  return pathToFileURL(file).href + (isTypeScript(file) ? "" : MARK);
}

/** @param {string} file */
function compileAsCommonjs(file) {
  try {
    compiled.set(file, compile(file, "cjs"));
    return true;
  } catch (error) {
    if (error instanceof CompileError && error.message.startsWith("Top-level await")) return false;
    throw error;
  }
}

/**
 * Whether a file that failed as JavaScript is TypeScript. It throws if it is, and has a syntax error even so.
 * @param {string} file
 */
function isDisguised(file) {
  let asJavaScript;
  try {
    asJavaScript = syntaxErrorAs(file, "js");
  } catch {
    // With no compiler to ask, the error that JavaScript gave is the best there is.
  }
  if (!asJavaScript) return false;
  const error = syntaxErrorAs(file, "ts");
  if (!error) return true;
  // The language that got further is the one that was meant.
  if ((error.line - asJavaScript.line || error.column - asJavaScript.column) > 0) throw error;
  return false;
}

/**
 * Has `require` take a .js file as TypeScript, if that is what it is.
 * @param {string} file
 */
function adopt(file) {
  if (!isDisguised(file)) return false;
  const requireScript = commonjs._extensions[".js"];
  commonjs._extensions[".js"] = (/** @type {unknown} */ module, /** @type {string} */ name) =>
    (name === file ? requireSource : requireScript)(module, name);
  return true;
}

module.exports = { adopt, enableImports, enableRequire, isDisguised, prepareEntry };
