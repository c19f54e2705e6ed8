// Which interface an export was written for.
"use strict";

/** The names of exports that each answer one method. */
const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/** A function's first two parameters, if the first is a name or a flat pattern. */
const PARAMETERS = /^(?:async\b\s*)?(?:(\w+)\s*=>|[\w\s*]*\(\s*(\w+|\{[^}]*\})\s*(?:,\s*(\w+))?)/;

/** @typedef {{fits: string, noun: string}} Shape The interface, and the words for such an export. */

/**
 * The kind of app that takes Node.js's request and response, if the value is one.
 * @param {any} value
 */
function frameworkOf(value) {
  const has = (/** @type {string} */ method) => typeof value?.[method] === "function";
  if (typeof value === "function") return has("handle") && has("use") ? "Express" : undefined;
  if (has("callback") && has("createContext")) return "Koa";
  if (has("ready") && has("routing")) return "Fastify";
  return has("listen") && "requestTimeout" in value ? "http.Server" : undefined;
}

/**
 * @param {any} value
 * @returns {Shape | undefined} Nothing for a function that might be written for any interface, and for what fits none.
 */
function shapeOf(value) {
  const framework = frameworkOf(value);
  if (framework === "Express") return { fits: "node", noun: "an Express or Connect app" };
  if (framework) return { fits: "node", noun: framework === "http.Server" ? "an http.Server" : `a ${framework} app` };
  if (typeof value === "function") return shapeOfFunction(value);
  if (typeof value?.fetch === "function") return { fits: "fetch", noun: "an app with a fetch method" };
  if (METHODS.some((method) => typeof value?.[method] === "function")) {
    return { fits: "fetch", noun: "a set of functions named for HTTP methods" };
  }
  return undefined;
}

/**
 * Names alone prove nothing, so a parameter counts only if it is also used as its name suggests.
 * @param {Function} value
 * @returns {Shape | undefined}
 */
function shapeOfFunction(value) {
  const source = Function.prototype.toString.call(value);
  const [, lone, listed, second = ""] = PARAMETERS.exec(source) ?? [];
  const first = lone ?? listed ?? "";
  const reads = (/** @type {string} */ name, /** @type {string} */ members) =>
    new RegExp(`\\b${name}\\??\\.(${members})\\b`).test(source);
  const isCalled = (/** @type {string} */ name) => new RegExp(`\\b${name}\\(`).test(source);

  if (
    /^\{.*\b(request|response)\b/s.test(first) ||
    (/^\w+$/.test(first) && first !== "event" && reads(first, "request|response"))
  ) {
    return /^(\{|context$|ctx$)/.test(first) ? { fits: "handler", noun: "a function of a context" } : undefined;
  }
  if (/^(context|ctx)$/.test(first) && /^(callback|cb)$/.test(second))
    return { fits: "handler", noun: "a function of a context" };
  if (/^(res|resp|response)$/.test(second) && !isCalled(second)) {
    const isKoa = value.name === "handleRequest" && source.includes("createContext");
    if (isKoa) return { fits: "node", noun: "a Koa app" };
    if (reads(second, "end|send|json|status|statusCode|writeHead|setHeader|write|redirect")) {
      return { fits: "node", noun: "a function of (req, res)" };
    }
  }
  if (/^_?event$/.test(first) && !reads(first, "request|response")) {
    const hasContext = /^_?context$/.test(second) && !isCalled(second);
    if (hasContext || reads(first, "queryStringParameters|pathParameters|rawPath|requestContext|httpMethod|headers|body")) {
      return { fits: "lambda", noun: "a Lambda handler" };
    }
  }
  if (/^(req|request)$/.test(first) && /^(_?env)?$/.test(second) && reads(first, "url|json|text|formData|headers\\.get")) {
    return { fits: "fetch", noun: "a function of a Request" };
  }
  return first === "fastify" ? { fits: "server", noun: "a Fastify plugin" } : undefined;
}

module.exports = { METHODS, frameworkOf, shapeOf };
