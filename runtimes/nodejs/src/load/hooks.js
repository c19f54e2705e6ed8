// Hooks for `import`: older versions run them in a thread of their own, where `resolve` has to be asynchronous.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { fallsBack, waitForBase } = require("../packages/index.js");
const { isModule, isTypeScript } = require("./format.js");

/**
 * The context in which to try a failed import again.
 * @param {unknown} error
 * @param {string} specifier
 * @param {import("node:module").ResolveHookContext} context
 */
function fromBase(error, specifier, context) {
  if (!fallsBack(specifier, error)) throw error;
  return { ...context, parentURL: pathToFileURL(waitForBase()).href };
}

/**
 * The file of the module `meitner`, if that is what was not found.
 * @param {any} error
 * @param {string} specifier
 * @param {string | undefined} parent A path or a URL.
 */
function findLibrary(error, specifier, parent) {
  if (!/^meitner(\/sync)?$/.test(specifier) || !/MODULE_NOT_FOUND$/.test(error?.code)) return undefined;
  if (parent && isTypeScript(parent)) {
    try {
      // tsconfig.json may give the name to a file of the function's own.
      const file = parent.startsWith("file:") ? fileURLToPath(parent) : parent;
      return require("../typescript/resolve.js").findSource(specifier, file, error);
    } catch {
      // It does not.
    }
  }
  return path.join(__dirname, "../library/meitner", specifier === "meitner" ? "index.js" : "sync.js");
}

/** @type {import("node:module").ResolveHookSync} */
function resolveSync(specifier, context, next) {
  try {
    const resolved = next(specifier, context);
    if (isTypeScript(resolved.url)) require("../typescript/index.js").enableImports();
    return resolved;
  } catch (error) {
    const library = findLibrary(error, specifier, context.parentURL);
    if (library) return { url: pathToFileURL(library).href, shortCircuit: true };
    return next(specifier, fromBase(error, specifier, context));
  }
}

/** @type {import("node:module").ResolveHook} */
async function resolve(specifier, context, next) {
  try {
    return await next(specifier, context);
  } catch (error) {
    const library = findLibrary(error, specifier, context.parentURL);
    if (library) return { url: pathToFileURL(library).href, shortCircuit: true };
    return next(specifier, fromBase(error, specifier, context));
  }
}

/** @type {import("node:module").LoadHook} */
function load(url, context, next) {
  const undeclared = !context.format || context.format === "commonjs";
  const file = undeclared && url.startsWith("file:") && url.endsWith(".js") && fileURLToPath(url);
  const esm = file && isModule(file, fs.readFileSync(file, "utf8"));
  return next(url, esm ? { ...context, format: "module" } : context);
}

module.exports = { findLibrary, load, resolve, resolveSync };
