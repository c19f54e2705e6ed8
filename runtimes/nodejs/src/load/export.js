// Finds the export that a function's interface takes, or says which interface would take what is there.
"use strict";

const { LoadError } = require("./describe.js");
const { shapeOf } = require("./shape.js");

/** @typedef {Record<string, any>} Exports For CommonJS, `default` is `module.exports`. */

/** @type {Record<string, string[]>} Where each interface looks when the entrypoint names no export. */
const USUAL_NAMES = {
  handler: ["default"],
  node: ["default", "app", "server", "handler"],
  fetch: ["default", "app", "server", "handler"],
  lambda: ["handler", "default"],
};

/**
 * @param {Exports} exports
 * @param {string} name
 */
function read(exports, name) {
  if (name !== "default") return exports[name] ?? exports.default?.[name];
  // An ES module that was compiled to CommonJS has its default export one level down.
  const isCompiled = typeof exports.default === "object" && exports.default?.__esModule && "default" in exports.default;
  return isCompiled ? exports.default.default : exports.default;
}

/**
 * @param {any} value
 * @param {string} kind The interface.
 */
function fits(value, kind) {
  const shape = shapeOf(value);
  if (shape) return shape.fits === kind || (kind === "fetch" && typeof value.fetch === "function");
  return typeof value === "function" && (kind !== "node" || canRespond(value));
}

/** @param {Function} value */
function canRespond(value) {
  // A wrapper declares no parameters, and passes them all on.
  return value.length >= 2 || /^[^)]*\.\.\.|\barguments\b|\[native code\]/.test(String(value));
}

/**
 * @param {Exports} exports
 * @param {string | undefined} name
 * @param {string} kind The interface.
 * @param {boolean} listens Whether the code has told a server to listen.
 * @returns {Promise<{value: any}>} Wrapped, because a Fastify app has a `then`.
 */
async function findExport(exports, name, kind, listens) {
  for (const candidate of name ? [name] : USUAL_NAMES[kind]) {
    let value = read(exports, candidate);
    if (kind !== "handler" && value instanceof Promise) value = await value;
    // Taken off its object, `fetch` would lose its `this`.
    if (kind === "fetch" && candidate === "fetch" && value && value === exports.default?.fetch) value = exports.default;
    if (fits(value, kind)) return { value };
  }
  // `export function GET` and `export function fetch` make the module itself the app.
  if (kind === "fetch" && (!name || shapeOf({ [name]: read(exports, name) }))) {
    const value = [exports, exports.default].find((module) => fits(module, kind));
    if (value) return { value };
  }
  throw new LoadError(explain(exports, name, kind, listens));
}

/**
 * @param {Exports} exports
 * @param {string | undefined} name
 * @param {string} kind
 * @param {boolean} listens
 */
function explain(exports, name, kind, listens) {
  const subjectOf = (/** @type {string} */ key) => (key === "default" ? "the default export" : `the export "${key}"`);
  const given = read(exports, name ?? "default");
  const others = name && given !== undefined ? [] : USUAL_NAMES.node;
  for (const key of [name ?? "default", ...others]) {
    const shape = shapeOf(read(exports, key));
    if (shape && shape.fits !== kind) return `${subjectOf(key)} is ${shape.noun}; deploy it with the interface ${shape.fits}`;
  }
  const whole = shapeOf(exports);
  if (whole && kind !== whole.fits) return `the module is ${whole.noun}; deploy it with the interface ${whole.fits}`;
  if (listens) return "the code listens on a port and exports no app; deploy it with the interface server";
  const subject = subjectOf(name ?? "default");
  if (typeof given === "function") {
    return `${subject} does not take (req, res); deploy it with the interface fetch if it returns a Response, and else handler`;
  }
  const functions = Object.entries({ ...exports.default, ...exports }).filter(([, value]) => typeof value === "function");
  const hint = functions.length > 0 ? ` (exported functions: ${functions.map(([key]) => key).join(", ")})` : "";
  const wanted = kind === "node" || kind === "fetch" ? "an app or a function" : "a function";
  return `${subject} is ${given === undefined ? "missing" : `not ${wanted}`}${hint}`;
}

module.exports = { USUAL_NAMES, findExport };
