// A call as the handler sees it: the context that it gets, and what its outcome means.
"use strict";

const { logError } = require("../errors.js");
const { isStream, needsExpress, send, sendError } = require("./send.js");

/** @type {typeof import("./express.js") | undefined} */
let bridge;

/** Loading Express takes longer than all the rest of a cold start, so it waits for code that needs it. */
function express() {
  return (bridge ??= require("./express.js"));
}

class Exchange {
  #call;
  #body;
  /** @type {import("express").Request | undefined} */
  #request;
  /** @type {import("express").Response | undefined} */
  #response;
  /** Whether a result, or a stream piped into the response, is answering the call. */
  #answered = false;

  /**
   * @param {import("../call.js").Call} call
   * @param {unknown} body The parsed request body.
   */
  constructor(call, body) {
    this.#call = call;
    this.#body = body;
  }

  get request() {
    return (this.#request ??= express().createRequest(this.#call, this.#body, this));
  }

  get response() {
    this.#response ??= express()
      .createResponse(this.#call, this.request)
      .once("pipe", () => (this.#answered = true));
    return this.#response;
  }

  /** The handler's first argument. Its properties are its own, so that it can be spread and assigned to. */
  context() {
    const exchange = this;
    return {
      get request() {
        return exchange.request;
      },
      set request(value) {
        Object.defineProperty(this, "request", { value, writable: true });
      },
      get response() {
        return exchange.response;
      },
      set response(value) {
        Object.defineProperty(this, "response", { value, writable: true });
      },
    };
  }

  /** @param {any} result What a handler without a callback returned. */
  returned(result) {
    if (this.#begun) return;
    if (result == null) this.threw(new TypeError(`The function returned ${result} instead of {status, body, headers}`));
    else if (result === this.#response) return;
    else if (result.status || (isPlain(result) && ("body" in result || "headers" in result))) {
      this.callback(result.status, result.body, result.headers);
    } else if (!this.#response || isData(result)) this.callback(200, result);
  }

  /**
   * Answers with a result, unless an answer has begun. It never throws, because it may run in a timer.
   * @param {unknown} [status]
   * @param {unknown} [body]
   * @param {Record<string, any>} [headers]
   */
  callback(status, body, headers) {
    const leftToResponse = this.#response && !status && body === undefined && !headers;
    if (this.#begun || leftToResponse) return;
    if (status instanceof Error) return this.threw(status);
    try {
      const code = Number(status || 200);
      if (!Number.isInteger(code) || code < 200 || code > 999)
        throw new RangeError(`The status ${status} is not from 200 to 999`);
      if (isStream(body)) send(this.#call, code, body, { ...this.#response?.getHeaders(), ...headers });
      else if (this.#response || needsExpress(headers))
        this.response
          .status(code)
          .set(headers ?? {})
          .send(body);
      else send(this.#call, code, body, headers);
      this.#answered = true;
    } catch (error) {
      this.threw(error);
    }
  }

  /** @param {unknown} error */
  threw(error) {
    // An answer that is whole, and may only be waiting for credit, stands.
    if (this.#answered || this.#response?.writableEnded) logError(error);
    else sendError(this.#call, error);
  }

  get #begun() {
    return this.#answered || this.#response?.headersSent;
  }
}

/** @param {unknown} value */
function isPlain(value) {
  return typeof value === "object" && [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

/**
 * Tells a result that is meant as the body from one, such as `{}`, that leaves the answer to `context.response`.
 * @param {any} value
 */
function isData(value) {
  if (isPlain(value)) return Object.keys(value).some((key) => key !== "status");
  return typeof value === "string" || Array.isArray(value) || ArrayBuffer.isView(value);
}

module.exports = { Exchange };
