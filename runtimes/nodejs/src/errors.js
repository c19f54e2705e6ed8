// What the function's owner is told about an error.
"use strict";

const { Socket } = require("node:net");
const { inspect } = require("node:util");

const NO_NETWORK = process.env.MEITNER_NO_NETWORK;
const NETWORK_CODES = new Set(["EADDRNOTAVAIL", "EAI_AGAIN", "ECONNREFUSED", "EHOSTUNREACH", "ENETUNREACH", "ENOTFOUND"]);
/** Causes may form a cycle. */
const MAX_CAUSES = 8;

/**
 * @param {any} error
 * @returns {boolean}
 */
function isNetworkError(error, depth = 0) {
  return NETWORK_CODES.has(error?.code) || (depth < MAX_CAUSES && isNetworkError(error?.cause, depth + 1));
}

/**
 * Adds the reason to the text of a network error, in a cell that has no network.
 * @param {string} text
 * @param {unknown} error
 */
function explain(text, error) {
  return NO_NETWORK && isNetworkError(error) && !text.includes(NO_NETWORK) ? `${text} (${NO_NETWORK})` : text;
}

/** Puts the reason into connection errors at their source, for functions that catch and print them. */
function explainSocketErrors() {
  if (!NO_NETWORK) return;
  const { destroy } = Socket.prototype;
  Socket.prototype.destroy = function (/** @type {[Error?]} */ ...args) {
    const [error] = args;
    if (error instanceof Error && isNetworkError(error)) {
      Reflect.set(
        error,
        "stack",
        error.stack?.replace(/.*/, (line) => explain(line, error)),
      );
      Reflect.set(error, "message", explain(error.message, error));
    }
    return destroy.apply(this, args);
  };
}

/** @param {unknown} error Anything that was thrown. */
function logError(error) {
  try {
    process.stderr.write(`${explain(inspect(error), error)}\n`);
  } catch {
    process.stderr.write("The function threw a value that cannot be printed\n");
  }
}

/** @type {Set<string>} */
const warnings = new Set();

/** @param {string} line Logged only the first time, so it must not vary with the call. */
function warnOnce(line) {
  if (warnings.has(line)) return;
  warnings.add(line);
  process.stderr.write(`${line}\n`);
}

/**
 * Only memory outside the heap runs out in a way that can be caught; a full heap aborts the process.
 * @param {unknown} error
 */
function isOutOfMemory(error) {
  return error instanceof RangeError && error.message === "Array buffer allocation failed";
}

/** A fault in the request. Unlike any other error, its message is for the caller. */
class RequestError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

module.exports = { RequestError, explain, explainSocketErrors, isOutOfMemory, logError, warnOnce };
