// Tells an ES module from CommonJS, which older versions of Node.js do only by the name and package.json.
"use strict";

const vm = require("node:vm");

const EXTENSIONS = [".js", ".mjs", ".cjs"];
/** What is compiled before it runs. JSX takes the same path as TypeScript. */
const TYPESCRIPT_EXTENSIONS = [".ts", ".mts", ".cts", ".tsx", ".jsx"];
const COMMONJS_SCOPE = ["exports", "require", "module", "__filename", "__dirname"];

/**
 * @param {string} file
 * @param {string} source
 */
function isModule(file, source) {
  if (file.endsWith(".mjs")) return true;
  if (file.endsWith(".cjs") || !/\b(import|export)\b/.test(source)) return false;
  try {
    vm.compileFunction(source, COMMONJS_SCOPE);
    return false;
  } catch {
    return true;
  }
}

/** @param {string} file A path or a URL. */
function isTypeScript(file) {
  return /\.([cm]?ts|[jt]sx)$/.test(file);
}

/**
 * Whether Node.js can be trusted to see for itself that this is an ES module.
 * @param {string} file
 */
function isDetected(file) {
  // Detection by syntax came together with `require` of ES modules.
  return file.endsWith(".mjs") || process.features.require_module;
}

module.exports = { COMMONJS_SCOPE, EXTENSIONS, TYPESCRIPT_EXTENSIONS, isDetected, isModule, isTypeScript };
