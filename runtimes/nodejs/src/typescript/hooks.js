// Hooks with which `import` takes TypeScript. Older versions run them in a thread of their own.
"use strict";

const fs = require("node:fs");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { isTypeScript } = require("../load/format.js");
const { compile } = require("./compile.js");
const { findSource } = require("./resolve.js");

/** Ends the URL of a file that is TypeScript despite its name. */
const MARK = "?typescript";

/**
 * @param {string} specifier
 * @param {import("node:module").ResolveHookContext} context
 * @param {unknown} error
 */
function resolveSource(specifier, { parentURL }, error) {
  const parent = parentURL?.startsWith("file:") ? fileURLToPath(parentURL) : undefined;
  const target = specifier.startsWith("file:") ? fileURLToPath(specifier) : specifier;
  return { url: pathToFileURL(findSource(target, parent, error)).href, shortCircuit: true };
}

/** @type {import("node:module").ResolveHookSync} */
function resolveSync(specifier, context, next) {
  try {
    return next(specifier, context);
  } catch (error) {
    return resolveSource(specifier, context, error);
  }
}

/** @type {import("node:module").ResolveHook} */
async function resolve(specifier, context, next) {
  try {
    return await next(specifier, context);
  } catch (error) {
    return resolveSource(specifier, context, error);
  }
}

/**
 * @param {string} url
 * @param {import("node:module").LoadHookContext} context
 * @param {(url: string, context: any) => any} next
 */
function load(url, context, next) {
  if (!url.startsWith("file:") || [...(context.conditions ?? [])].includes("require")) return next(url, context);
  const file = fileURLToPath(url);
  if (file.endsWith(".cts")) return { format: "commonjs", source: compile(file, "cjs"), shortCircuit: true };
  if (isTypeScript(file) || url.endsWith(MARK)) return { format: "module", source: compile(file, "esm"), shortCircuit: true };
  // TypeScript imports JSON without the attribute that Node.js asks for.
  if (file.endsWith(".json") && !context.importAttributes?.type && !file.includes("/node_modules/")) {
    const text = fs.readFileSync(file, "utf8").trimStart();
    return { format: "module", source: `export default JSON.parse(${JSON.stringify(text)});`, shortCircuit: true };
  }
  return next(url, context);
}

module.exports = { MARK, load, resolve, resolveSync };
