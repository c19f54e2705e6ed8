// Writes users' values so that each stays in its place in a request.
"use strict";

const { isAnyArrayBuffer } = require("node:util").types;

/** @type {Record<string, number>} */
const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION_PART = /(\d+(?:\.\d+)?)(ms|[smhd])/g;

/** @param {string} text */
function quote(text) {
  if (typeof text !== "string") throw new TypeError(`A key, a name or a prefix must be a string, not ${typeof text}`);
  return encodeURIComponent(text);
}

/** @param {string} text */
function segment(text) {
  if (text === "" || text === "." || text === "..") throw new RangeError(`"${text}" cannot be a key or a name`);
  return quote(text);
}

/** @param {string} path It may have a query, and escapes of its own. */
function subpath(path) {
  const target = path.replace(/[^\w.~:@!$&'()*+,;=/?%-]+/g, encodeURIComponent);
  if (/(^|\/)(\.|%2e){1,2}(\/|$)/i.test(target.split("?")[0])) throw new RangeError(`A path cannot have . or .. in it: ${path}`);
  return /^[^/?]/.test(target) ? `/${target}` : target;
}

/**
 * Node.js checks a header as it sends it, and takes only Latin-1.
 * @param {unknown} value
 */
function headerValue(value) {
  const text = Array.isArray(value) ? value.join(", ") : String(value);
  return /[\u0100-\uffff]/.test(text) ? Buffer.from(text).toString("latin1") : text;
}

/**
 * @param {number} value
 * @param {string} name
 */
function integer(value, name) {
  if (!Number.isSafeInteger(value)) throw new TypeError(`${name} must be an integer`);
  return value;
}

/**
 * A copy, since the caller may change its own before this is sent.
 * @param {import("./types.js").Binary} value
 */
function binary(value) {
  if (ArrayBuffer.isView(value)) return Buffer.from(new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
  if (isAnyArrayBuffer(value)) return Buffer.from(new Uint8Array(value));
  throw new TypeError("Bytes must be a Buffer, a typed array or an ArrayBuffer");
}

/** @param {import("./types.js").Duration} value */
function milliseconds(value) {
  let ms = NaN;
  if (typeof value === "number") ms = value * 1000;
  if (typeof value === "string" && value && !value.replace(DURATION_PART, "")) {
    ms = [...value.matchAll(DURATION_PART)].reduce((sum, [, number, unit]) => sum + Number(number) * UNIT_MS[unit], 0);
  }
  if (!(ms >= 0 && ms <= Number.MAX_SAFE_INTEGER)) {
    throw new RangeError(`${value} is not a duration: give seconds, or text such as 500ms, 90s, 1h30m or 7d`);
  }
  // What is short must not become no time at all.
  return ms && Math.max(Math.round(ms), 1);
}

/** @param {import("./types.js").Duration | undefined} value */
function duration(value) {
  return value == null ? undefined : `${milliseconds(value)}ms`;
}

/** @param {unknown} value */
function toJson(value) {
  const text = JSON.stringify(value, (_, part) => {
    // It would be written as null.
    if (typeof part === "number" && !Number.isFinite(part)) throw new RangeError(`JSON has no way to write ${part}`);
    return part;
  });
  if (text === undefined) throw new TypeError(`A value of type ${typeof value} cannot be written as JSON`);
  return Buffer.from(text);
}

module.exports = { binary, duration, headerValue, integer, milliseconds, quote, segment, subpath, toJson };
