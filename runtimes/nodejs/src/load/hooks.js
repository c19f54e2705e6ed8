// Hooks for `import`: older versions run them in a thread of their own, where `resolve` has to be asynchronous.
"use strict";

const fs = require("node:fs");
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

/** @type {import("node:module").ResolveHookSync} */
function resolveSync(specifier, context, next) {
  try {
    const resolved = next(specifier, context);
    if (isTypeScript(resolved.url)) require("../typescript/index.js").enableImports();
    return resolved;
  } catch (error) {
    return next(specifier, fromBase(error, specifier, context));
  }
}

/** @type {import("node:module").ResolveHook} */
async function resolve(specifier, context, next) {
  try {
    return await next(specifier, context);
  } catch (error) {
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

module.exports = { load, resolve, resolveSync };
