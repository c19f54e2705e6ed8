// A call as the handler sees it: the context that it gets, and what its outcome means.
"use strict";

const { logError } = require("../errors.js");
const { isLambdaResult, isPlain, isResponse, isResult, toBody, toHeaders, warnOfLoss } = require("./results.js");
const { checkStatus, isStream, needsExpress, send, sendError } = require("./send.js");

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
    call.onerror = (error) => this.threw(error);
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
    else if (result instanceof Error) this.threw(result);
    else if (isResponse(result) || isLambdaResult(result)) this.#sendForeign(result);
    else if (result.status || (isPlain(result) && ("body" in result || "headers" in result))) {
      warnOfLoss(result, true);
      this.callback(result.status, result.body, result.headers);
    } else if (!this.#response || isData(result)) {
      warnOfLoss(result, false);
      this.callback(200, result);
    }
  }

  /** @param {unknown} result What a handler with a callback returned. It counts only if it can be nothing but an answer. */
  returnedBesideCallback(result) {
    if (result != null && (isResult(result) || isResponse(result) || isLambdaResult(result))) this.returned(result);
  }

  /**
   * Answers with a result, unless an answer has begun. It never throws, because it may run in a timer.
   * @param {unknown} [status]
   * @param {any} [body]
   * @param {any} [headers]
   */
  callback(status, body, headers) {
    const leftToResponse = this.#response && !status && body === undefined && !headers;
    if (this.#begun || leftToResponse) return;
    if (status instanceof Error) return this.threw(status);
    try {
      if (!status && (isResponse(body) || isLambdaResult(body))) this.#sendForeign(body);
      else if (body instanceof Promise) this.#sendLater(status, body, headers);
      else this.#send(checkStatus(status || 200), body, toHeaders(headers, body));
    } catch (error) {
      this.threw(error);
    }
  }

  /**
   * @param {number} status
   * @param {unknown} given
   * @param {Record<string, any>} [headers]
   */
  #send(status, given, headers) {
    const body = toBody(given);
    if (isStream(body)) send(this.#call, status, body, { ...this.#response?.getHeaders(), ...headers });
    else if (this.#response || needsExpress(headers)) {
      const present = Object.entries(headers ?? {}).filter(([, value]) => value != null);
      this.response.status(status).set(Object.fromEntries(present)).send(body);
    } else send(this.#call, status, body, headers);
    this.#answered = true;
  }

  /**
   * @param {unknown} status
   * @param {Promise<unknown>} body
   * @param {unknown} headers
   */
  #sendLater(status, body, headers) {
    body.then(
      (value) => this.callback(status, value, headers),
      (error) => this.threw(error),
    );
  }

  /** @param {any} result A `Response`, or a Lambda result. */
  #sendForeign(result) {
    const headers = this.#response?.getHeaders();
    if (isResponse(result)) require("./web-response.js").sendResponse(this.#call, result, headers);
    else require("./lambda-result.js").sendLambdaResult(this.#call, result, headers);
    this.#answered = true;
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

/**
 * Tells a result that is meant as the body from one, such as `{}`, that leaves the answer to `context.response`.
 * @param {any} value
 */
function isData(value) {
  if (isPlain(value)) return Object.keys(value).some((key) => key !== "status");
  return typeof value === "string" || Array.isArray(value) || ArrayBuffer.isView(value);
}

module.exports = { Exchange };
