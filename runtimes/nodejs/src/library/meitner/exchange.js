// Exchanges a request for its answer, on connections that are kept. It sends each once, whatever happens.
"use strict";

const { MeitnerError } = require("./errors.js");

/**
 * @typedef {object} Request
 * @property {string} method
 * @property {string} path
 * @property {Record<string, string | undefined>} [headers]
 * @property {Uint8Array} [body]
 * @property {boolean} [isCall]
 * @property {number} [timeoutMs]
 *
 * @typedef {{url: string, token: string}} Door
 * @typedef {{status: number, headers: Record<string, string>, content: Uint8Array}} Answer
 */

/** How many are kept, and how many requests for keys run at once. */
const CONNECTIONS = 64;
/** The door gets a request of this size in one read. */
const SMALL_BODY_BYTES = 4096;
const MAX_HEAD_BYTES = 256 * 1024;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** @type {{http: typeof import("node:http"), forKeys: import("node:http").Agent, forCalls: import("node:http").Agent} | undefined} */
let client;

/** Agents of its own know no proxy. Calls do not take turns: they may be long, and may wait for each other. */
function makeClient() {
  const http = require("node:http");
  const options = { keepAlive: true, maxFreeSockets: CONNECTIONS };
  return { http, forKeys: new http.Agent({ ...options, maxSockets: CONNECTIONS }), forCalls: new http.Agent(options) };
}

/**
 * @param {Door} door
 * @param {Request} request
 * @returns {Promise<Answer>}
 */
function exchange({ url, token }, { method, path, headers = {}, body, isCall, timeoutMs }) {
  const { http, forKeys, forCalls } = (client ??= makeClient());
  const fields = { ...headers, authorization: `Bearer ${token}`, "content-length": body?.length };
  /** @type {NodeJS.Timeout | undefined} */
  let timer;
  return new Promise((resolve, reject) => {
    const outgoing = http.request(url, {
      method,
      path,
      headers: Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)),
      agent: isCall ? forCalls : forKeys,
      maxHeaderSize: MAX_HEAD_BYTES,
    });
    const fail = (/** @type {Error} */ { message }) => {
      const summary = "The connection to the platform failed; the request may have taken effect";
      reject(new MeitnerError(`${summary}: ${message}`, "connection_failed"));
    };
    const giveUp = () => {
      reject(new MeitnerError("No answer came in time; the request may still take effect", "timeout"));
      outgoing.destroy();
    };
    if (timeoutMs !== undefined) timer = setTimeout(giveUp, Math.min(timeoutMs, LONGEST_TIMER_MS));
    outgoing.on("error", fail).on("response", (incoming) => {
      const status = Number(incoming.statusCode);
      // The door hangs up unannounced if it has answered without reading all of a body.
      if (body && body.length > SMALL_BODY_BYTES && (isCall || status >= 300)) outgoing.shouldKeepAlive = false;
      /** @type {Buffer[]} */
      const pieces = [];
      incoming.on("error", fail).on("data", (piece) => pieces.push(piece));
      incoming.on("end", () => resolve({ status, headers: joined(incoming.headers), content: Buffer.concat(pieces) }));
    });
    outgoing.end(body);
  }).finally(() => clearTimeout(timer));
}

/** @param {import("node:http").IncomingHttpHeaders} headers */
function joined(headers) {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, [value].flat().join(", ")]));
}

module.exports = { exchange };
