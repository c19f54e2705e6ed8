// The fast path: sends a result as Express's `response.send` would, without Express.
"use strict";

const crypto = require("node:crypto");
const { Readable } = require("node:stream");
const { EMPTY } = require("../channel.js");
const { RequestError, isOutOfMemory, logError } = require("../errors.js");

/** @typedef {import("../call.js").Call} Call */
/** @typedef {Map<string, string | string[]>} Fields Response headers, by lower-case name. */

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;
/** The common types to which Express adds a charset, whatever the body is. */
const TEXT_TYPE = /^(text\/|application\/(json|javascript|manifest\+json)\s*(;|$))/i;
const CHARSET = /\s*;\s*charset=[^;]*/i;

/** @type {(bytes: Uint8Array) => string} */
const sha1 = crypto.hash
  ? (bytes) => crypto.hash("sha1", bytes, "base64")
  : (bytes) => crypto.createHash("sha1").update(bytes).digest("base64");

/**
 * @param {Call} call
 * @param {number} status
 * @param {any} body
 * @param {Record<string, unknown>} [headers]
 */
function send(call, status, body, headers) {
  const fields = toFields(headers);
  if (isStream(body)) {
    call.setHead(toHead(status, fields));
    sendStream(call, body).catch((error) => call.cancelled || sendError(call, error));
    return;
  }

  const bytes = toBytes(body, fields);
  fields.set("content-length", String(bytes?.length ?? 0));
  if (bytes && !fields.has("etag")) fields.set("etag", `W/"${bytes.length.toString(16)}-${sha1(bytes).slice(0, 27)}"`);
  if (status < 300 && isCached(call, fields)) status = 304;
  if (status === 205) fields.set("content-length", "0");
  if (status === 204 || status === 304) {
    fields.delete("content-type");
    fields.delete("content-length");
  }
  const bodiless = call.method === "HEAD" || status === 204 || status === 205 || status === 304;
  call.setHead(toHead(status, fields));
  call.write(bodiless || !bytes ? EMPTY : bytes, true);
}

/**
 * Answers a call that went wrong. Details go to the log, never to the caller.
 * @param {Call} call
 * @param {unknown} error
 */
function sendError(call, error) {
  const refused = error instanceof RequestError;
  if (!refused) logError(error);
  if (isOutOfMemory(error)) call.fail("out_of_memory", "the function ran out of memory");
  else if (call.replied) call.fail("crash", "the function failed after its response had begun");
  else if (refused) send(call, error.status, error.message, { "content-type": "text/plain" });
  else send(call, 500, "Internal server error");
}

/** @param {any} body */
function isStream(body) {
  return typeof body === "object" && body !== null && (typeof body.pipe === "function" || Symbol.asyncIterator in body);
}

/**
 * Whether the content type is a shorthand such as `json`, which takes Express's table to expand.
 * @param {Record<string, unknown>} [headers]
 */
function needsExpress(headers) {
  for (const name in headers) {
    if (name.toLowerCase() === "content-type") return !String(headers[name]).includes("/");
  }
  return false;
}

/**
 * @param {Call} call
 * @param {any} body A Node.js stream of any age, a web stream or an async iterable.
 */
async function sendStream(call, body) {
  const source = body instanceof Readable ? body : body.pipe ? new Readable().wrap(body) : fromIterable(body);
  call.endsOnCancel = true;
  call.onEnd(() => source.destroy());
  if (call.method !== "HEAD" && !call.cancelled) {
    for await (const chunk of source) {
      const bytes = chunk instanceof Uint8Array ? chunk : Buffer.from(chunk);
      await new Promise((resolve) => call.write(bytes, false, () => resolve(undefined)));
    }
  } else {
    source.on("error", logError);
  }
  call.write(EMPTY, true);
}

/**
 * A web stream gets its own adapter, which can cancel it in the middle of a read.
 * @param {any} body
 */
function fromIterable(body) {
  return body.getReader ? Readable.fromWeb(body, { objectMode: true, highWaterMark: 1 }) : Readable.from(body);
}

/**
 * @param {string} name
 * @param {unknown} given
 * @returns {string | string[]} The value as text.
 */
function checkHeader(name, given) {
  const value = Array.isArray(given) ? given.map(String) : String(given);
  if (HEADER_NAME.test(name) && HEADER_VALUE.test(String(value))) return value;
  throw new TypeError(`The response header ${JSON.stringify(name)} has a character that HTTP does not allow`);
}

/**
 * Adds to the values that a header has.
 * @param {Fields} fields
 * @param {string} name
 * @param {unknown} given
 */
function appendHeader(fields, name, given) {
  if (given == null) return;
  const value = checkHeader(name, given);
  const earlier = fields.get(name.toLowerCase());
  fields.set(name.toLowerCase(), earlier === undefined ? value : [earlier, value].flat());
}

/** @param {unknown} status */
function checkStatus(status) {
  const code = Number(status);
  if (Number.isInteger(code) && code >= 200 && code <= 999) return code;
  throw new RangeError(`The status ${status} is not from 200 to 999`);
}

/**
 * Sends a whole response, and adds only its length.
 * @param {Call} call
 * @param {number} status
 * @param {Fields} fields
 * @param {Uint8Array} bytes
 */
function sendExactly(call, status, fields, bytes) {
  const isEmpty = status === 204 || status === 304;
  const isHead = call.method === "HEAD";
  if (isEmpty) fields.delete("content-length");
  // An answer to HEAD that has no body may still know the length of one.
  else if (!isHead || bytes.length > 0) fields.set("content-length", String(bytes.length));
  call.setHead(toHead(status, fields));
  call.write(isEmpty || isHead ? EMPTY : bytes, true);
}

/** @param {Record<string, unknown>} [headers] */
function toFields(headers) {
  /** @type {Fields} */
  const fields = new Map().set("x-powered-by", "Express");
  if (!headers) return fields;
  for (const [name, given] of Object.entries(headers)) {
    if (given != null) fields.set(name.toLowerCase(), checkHeader(name, given));
  }
  const type = String(fields.get("content-type"));
  if (TEXT_TYPE.test(type) && !CHARSET.test(type)) fields.set("content-type", `${type}; charset=utf-8`);
  return fields;
}

/**
 * Encodes a body, and sets the content type to match.
 * @param {unknown} body
 * @param {Fields} fields
 * @returns {Uint8Array | undefined}
 */
function toBytes(body, fields) {
  if (body == null) return body === null ? EMPTY : undefined;
  const type = fields.get("content-type");
  if (ArrayBuffer.isView(body)) {
    if (!type) fields.set("content-type", "application/octet-stream");
    return new Uint8Array(body.buffer, body.byteOffset, body.byteLength);
  }
  const isText = typeof body === "string";
  if (type) fields.set("content-type", `${String(type).replace(CHARSET, "")}; charset=utf-8`);
  else fields.set("content-type", isText ? "text/html; charset=utf-8" : "application/json; charset=utf-8");
  return Buffer.from(isText ? body : JSON.stringify(body));
}

/**
 * Whether a conditional request shows that the caller already has this response.
 * @param {Call} call
 * @param {Fields} fields
 */
function isCached(call, fields) {
  const tags = call.header("if-none-match");
  const since = call.header("if-modified-since");
  if (!(tags || since) || !["GET", "HEAD"].includes(call.method)) return false;
  if (call.header("cache-control")?.includes("no-cache")) return false;
  if (!tags) return Date.parse(String(fields.get("last-modified"))) <= Date.parse(String(since));
  const opaque = (/** @type {unknown} */ tag) => String(tag).trim().replace(/^W\//, "");
  return (
    tags === "*" ||
    tags
      .split(",")
      .map(opaque)
      .includes(opaque(fields.get("etag")))
  );
}

/**
 * @param {number} status
 * @param {Fields} fields
 */
function toHead(status, fields) {
  let head = String(status);
  for (const [name, value] of fields) {
    if (typeof value === "string") head += `\n${name}\n${value}`;
    else for (const each of value) head += `\n${name}\n${each}`;
  }
  return head;
}

module.exports = { appendHeader, checkStatus, isStream, needsExpress, send, sendError, sendExactly, toHead };
