// Words a load failure for the function's owner: `main.js, line 3: ReferenceError: x is not defined`.
"use strict";

const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { inspect } = require("node:util");
const vm = require("node:vm");
const { explain } = require("../errors.js");

const MAX_MESSAGE_CHARS = 2000;

/** A failure that the runtime found, as opposed to one that the code threw. */
class LoadError extends Error {}

/**
 * @param {unknown} error
 * @param {string} root The folder to which paths are relative.
 * @param {string} entry The file to blame when the error names none.
 */
function describe(error, root, entry) {
  const rootUrl = `${pathToFileURL(root).href}/`;
  const place = (error instanceof Error && locate(error, `${root}/`, rootUrl)) || path.relative(root, entry);
  const text = summarise(error).replaceAll(rootUrl, "").replaceAll(`${root}/`, "");
  // The round trip replaces half a surrogate pair, which the agent's JSON parser would refuse.
  return explain(Buffer.from(`${place}: ${text.slice(0, MAX_MESSAGE_CHARS)}`).toString(), error);
}

/** @param {unknown} error */
function summarise(error) {
  if (error instanceof LoadError) return error.message;
  if (error instanceof Error) return `${error.name}: ${error.message}`.split("\nRequire stack:", 1)[0];
  return `threw ${inspect(error)}`;
}

/**
 * The innermost place in the function's own files.
 * @param {Error} error
 * @param {string} rootPath
 * @param {string} rootUrl
 */
function locate(error, rootPath, rootUrl) {
  if (error instanceof SyntaxError) revealPosition(error);
  const stack = String(error.stack);
  const lines = (process.env.MEITNER_DEBUG_PORT ? require("../debug/paths.js").toCellPaths(stack) : stack).split("\n");
  for (const line of lines) {
    const isUrl = line.includes(rootUrl);
    const match = /^(.+?):(\d+)(:\d+\)?)?$/.exec(line.split(isUrl ? rootUrl : rootPath)[1] ?? "");
    if (match) return `${isUrl ? decodeURIComponent(match[1]) : match[1]}, line ${match[2]}`;
  }
  return undefined;
}

/**
 * Node.js hides where an ES module failed to parse, but adds it to the stack of an error that passes through `vm`.
 * @param {SyntaxError} error
 */
function revealPosition(error) {
  try {
    vm.runInNewContext("throw error", { error });
  } catch {
    // It is the same error.
  }
}

module.exports = { LoadError, describe };
