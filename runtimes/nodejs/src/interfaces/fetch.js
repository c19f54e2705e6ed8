// The interface `fetch`: a function from a `Request` to a `Response`, called as Workers call it.
"use strict";

const { RequestError, logError } = require("../errors.js");
const { headersOf, hostOf, schemeOf } = require("../http/place.js");
const { isResponse } = require("../http/results.js");
const { sendError } = require("../http/send.js");
const { sendResponse } = require("../http/web-response.js");
const { METHODS } = require("../load/shape.js");

/** @typedef {import("../call.js").Call} Call */
/** @typedef {(request: Request, env: object, context: object) => any} Fetch */

/** How an app that knows only GET answers HEAD. Some routers return nothing at all. */
const HEAD_REFUSALS = [undefined, 404, 405, 501];

/**
 * @param {any} app
 * @param {import("../load/index.js").Load} load
 * @returns {import("../serve.js").Service}
 */
function accept(app, load) {
  const fetch = toFetch(app);
  const env = { ...load.env };
  /** @type {Set<Promise<unknown>>} */
  const background = new Set();
  /** @param {unknown} work */
  const waitUntil = (work) => {
    const settled = Promise.resolve(work).catch(logError);
    background.add(settled);
    settled.then(() => background.delete(settled));
  };
  /** @param {Request} request */
  const answer = (request) => fetch(request, env, { waitUntil, passThroughOnException() {}, props: {} });
  return {
    begin: (call) => void respond(call, answer),
    async stop() {
      while (background.size > 0) await Promise.all(background);
    },
  };
}

/**
 * @param {any} app
 * @returns {Fetch}
 */
function toFetch(app) {
  if (typeof app.fetch === "function") return app.fetch.bind(app);
  if (typeof app === "function") return app;
  const methods = METHODS.filter((method) => typeof app[method] === "function");
  const allow = METHODS.filter((method) => methods.includes(method) || (method === "HEAD" && methods.includes("GET"))).join(", ");
  return (request, ...rest) =>
    methods.includes(request.method)
      ? app[request.method](request, ...rest)
      : new Response(null, { status: request.method === "OPTIONS" ? 204 : 405, headers: { allow } });
}

/**
 * @param {Call} call
 * @param {(request: Request) => any} answer
 */
async function respond(call, answer) {
  const aborter = new AbortController();
  call.oncancel = () => aborter.abort();
  call.onerror = (error) => sendError(call, error);
  call.promised = true;
  try {
    let response = await answer(toRequest(call, call.method, aborter.signal));
    if (call.method === "HEAD" && HEAD_REFUSALS.includes(response?.status)) {
      response = await answer(toRequest(call, "GET", aborter.signal));
    }
    if (!isResponse(response)) {
      throw new TypeError(`The function returned ${response == null ? response : `a ${typeof response}`} instead of a Response`);
    }
    sendResponse(call, response);
  } catch (error) {
    // Giving up when the caller has left is no fault.
    if (call.cancelled && error === aborter.signal.reason) call.write(Buffer.alloc(0), true);
    else sendError(call, error);
  }
}

/**
 * @param {Call} call
 * @param {string} method
 * @param {AbortSignal} signal
 */
function toRequest(call, method, signal) {
  const lines = headersOf(call);
  const body = call.hasBody && method !== "GET" && method !== "HEAD" ? toBody(call, signal) : null;
  try {
    const request = new Request(`${schemeOf(call)}://${hostOf(call)}${call.url}`, { method, body, signal, duplex: "half" });
    const { headers } = request;
    for (let i = 0; i < lines.length; i += 2) headers.append(lines[i], lines[i + 1]);
    // A request's signal follows this one only while the request lives, and an app may keep just the signal.
    call.onEnd(() => request);
    return request;
  } catch (error) {
    throw new RequestError(400, `The request cannot be given to the function: ${/** @type {Error} */ (error).message}`);
  }
}

/**
 * @param {Call} call
 * @param {AbortSignal} signal
 */
function toBody(call, signal) {
  /** @type {import("node:stream/web").UnderlyingSource<Uint8Array>} */
  const source = {
    start(controller) {
      call.onEnd(() => call.complete || controller.error(signal.reason ?? new Error("The call ended before its body did")));
    },
    async pull(controller) {
      /** @type {Buffer} */
      const bytes = await new Promise((resolve) => call.read(resolve));
      // A copy, because a small Buffer shares its memory with others, which `chunk.buffer` would show.
      if (bytes.length > 0) controller.enqueue(new Uint8Array(bytes));
      if (call.complete && call.chunks.length === 0) controller.close();
    },
  };
  return new ReadableStream(source, { highWaterMark: 0 });
}

module.exports = { accept };
