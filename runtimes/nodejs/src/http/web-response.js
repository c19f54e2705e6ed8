// Sends a `Response`.
"use strict";

const { Readable } = require("node:stream");
const { setImmediate } = require("node:timers/promises");
const { EMPTY } = require("../channel.js");
const { appendHeader, checkStatus, sendError, sendExactly, toHead } = require("./send.js");

/** @typedef {import("../call.js").Call} Call */
/** @typedef {import("./send.js").Fields} Fields */

/** A body that is ready at once, in no more pieces than this, is sent with its length. */
const MAX_READY_CHUNKS = 4;
const GZIP_FIRST_BYTE = 0x1f;

/**
 * @param {Call} call
 * @param {Response} response
 * @param {Record<string, unknown>} [defaults] Headers that were set in another way.
 */
function sendResponse(call, response, defaults) {
  if (response.bodyUsed) throw new TypeError("The body of the function's Response has been read already");
  const status = checkStatus(response.status);
  /** @type {Fields} */
  const fields = new Map();
  for (const [name, value] of response.headers) appendHeader(fields, name, value);
  for (const name in defaults) {
    if (name === "set-cookie" || !fields.has(name)) appendHeader(fields, name, defaults[name]);
  }
  // `fetch` decompresses what it receives, and leaves the headers as they were.
  if (response.url && /^((x-)?gzip|deflate|br)$/.test(String(fields.get("content-encoding")))) dropEncoding(fields);
  if (!response.body) return sendExactly(call, status, fields, EMPTY);
  // The bodies of node-fetch are Node.js streams, or not streams at all.
  const body = "getReader" in response.body ? response.body : Readable.toWeb(Readable.from(response.body));
  sendBody(call, status, fields, body.getReader()).catch((error) => call.cancelled || sendError(call, error));
}

/**
 * @param {Call} call
 * @param {number} status
 * @param {Fields} fields
 * @param {import("node:stream/web").ReadableStreamDefaultReader} reader
 */
async function sendBody(call, status, fields, reader) {
  if (call.cancelled) call.write(EMPTY, true);
  let isOpen = true;
  const read = async () => {
    const { done, value } = await reader.read();
    if (!done) return value instanceof Uint8Array ? value : Buffer.from(value);
    isOpen = false;
    return null;
  };
  call.endsOnCancel = true;
  // Cancelling a stream that has failed only repeats its error.
  call.onEnd(() => isOpen && reader.cancel().catch(() => {}));

  let next = read();
  if (fields.get("content-encoding") === "gzip") {
    // A copy of a response from `fetch` has that header too, over a body that is no longer compressed.
    const first = await next;
    if (first?.length && first[0] !== GZIP_FIRST_BYTE) dropEncoding(fields);
  }

  /** @type {Uint8Array[]} */
  const ready = [];
  const turn = setImmediate();
  while (ready.length < MAX_READY_CHUNKS) {
    const chunk = await Promise.race([next, turn]);
    if (chunk === undefined) break;
    if (chunk === null) return sendExactly(call, status, fields, ready.length === 1 ? ready[0] : Buffer.concat(ready));
    ready.push(chunk);
    next = read();
  }

  // It may fail while an earlier piece waits for credit. The loop below then reports it.
  next.catch(() => {});
  call.setHead(toHead(status, fields));
  if (call.method !== "HEAD") {
    await write(call, Buffer.concat(ready));
    for (let chunk = await next; chunk && !call.ended; chunk = await read()) await write(call, chunk);
  }
  call.write(EMPTY, true);
}

/**
 * @param {Call} call
 * @param {Uint8Array} bytes
 * @returns {Promise<void>}
 */
function write(call, bytes) {
  return new Promise((resolve) => call.write(bytes, false, resolve));
}

/** @param {Fields} fields */
function dropEncoding(fields) {
  fields.delete("content-encoding");
  fields.delete("content-length");
}

module.exports = { sendResponse };
