// Express's own request and response, attached to a call instead of a TCP connection.
"use strict";

const http = require("node:http");
const { Writable } = require("node:stream");
const { EMPTY } = require("../channel.js");
const { RequestError, logError } = require("../errors.js");
const { requireBase } = require("../packages/index.js");
const { sendError } = require("./send.js");

/** @typedef {import("../call.js").Call} Call */

/** @type {import("express").Express} */
const app = requireBase("express")();

/** What Node.js takes for the socket. It carries the response body alone: no head, no chunk framing. */
class Connection extends Writable {
  remoteAddress = "127.0.0.1";
  /** `on-finished`, which much middleware uses, takes an unreadable socket for a request that is over. */
  readable = true;
  /** @type {http.ServerResponse | undefined} */
  response;
  #call;

  /** @param {Call} call */
  constructor(call) {
    super();
    this.#call = call;
  }

  /** @type {NonNullable<Writable["_writev"]>} */
  _writev(writes, done) {
    // What comes before the head is an interim (1xx) response, for which there is no frame.
    if (!this.response?.headersSent) return done();
    const bytes = writes.length === 1 ? writes[0].chunk : Buffer.concat(writes.map(({ chunk }) => chunk));
    // A tick later it is known whether `end` made this write; if so, one frame holds the whole answer.
    process.nextTick(() => {
      const last = this.response?.writableEnded === true && this.writableLength === bytes.length;
      this.#call.write(bytes, last, done);
    });
  }

  /** @type {Writable["_destroy"]} */
  _destroy(error, done) {
    if (error && !this.#call.ended) logError(error);
    this.#call.fail("crash", "the function closed the connection before its response was complete");
    done();
  }

  setKeepAlive() {
    return this;
  }

  setNoDelay() {
    return this;
  }

  setTimeout() {
    return this;
  }
}

// Express swaps the prototype of each request and response, which is slow; these are born with it. Overrides are
// properties of the object, so they survive a function that hands the pair to an Express app of its own.
class Request extends http.IncomingMessage {}
class Response extends http.ServerResponse {}
Object.setPrototypeOf(Request.prototype, app.request);
Object.setPrototypeOf(Response.prototype, app.response);

const EXCHANGE = Symbol("exchange");
Object.defineProperty(Request.prototype, "res", {
  get() {
    return this[EXCHANGE].response;
  },
  set(value) {
    Object.defineProperty(this, "res", { value, writable: true, configurable: true });
  },
});

/**
 * @param {Call} call
 * @param {unknown} body The parsed body.
 * @param {import("./exchange.js").Exchange} exchange Builds the response, if `request.res` is ever read.
 * @returns {import("express").Request}
 */
function createRequest(call, body, exchange) {
  /** @type {any} Node.js's parser fills in a request through members that have no types. */
  const request = new Request(/** @type {any} */ (new Connection(call)));
  // Body parsers take a request with neither header for one with no body.
  const chunked = call.hasBody && !call.header("content-length") && !call.header("transfer-encoding");
  const headers = chunked ? [...call.headers, "transfer-encoding", "chunked"] : call.headers;
  request._addHeaderLines(headers, headers.length);
  request.httpVersion = "1.1";
  request.httpVersionMajor = request.httpVersionMinor = 1;
  request.method = call.method;
  request.url = request.originalUrl = call.url;
  request.baseUrl = "";
  request.params = {};
  request.body = body;
  request[EXCHANGE] = exchange;
  // `sendFile` and `format` report here, with a status when the request is at fault.
  request.next = (/** @type {any} */ error) => {
    const status = error ? error.status : 404;
    sendError(call, status >= 400 && status < 500 ? new RequestError(status, http.STATUS_CODES[status] ?? "") : error);
  };
  request._read = () =>
    call.read((bytes) => {
      const last = (request.complete = call.complete);
      if (bytes.length > 0) request.push(bytes);
      if (last) request.push(null);
    });
  call.onEnd(() => {
    if (call.cancelled || !call.complete) request.destroy(Object.assign(new Error("aborted"), { code: "ECONNRESET" }));
  });
  return request;
}

/**
 * @param {Call} call
 * @param {import("express").Request} request
 * @returns {import("express").Response}
 */
function createResponse(call, request) {
  /** @type {any} Taking the head from Node.js needs members that have no types. */
  const response = new Response(request);
  const connection = new Connection(call);
  connection.response = response;
  response.locals = Object.create(null);
  response.sendDate = false;
  response.setHeader("X-Powered-By", "Express");
  response._storeHeader = (/** @type {unknown[]} */ ...args) => {
    Reflect.get(http.ServerResponse.prototype, "_storeHeader").apply(response, args);
    response._headerSent = true;
    response.chunkedEncoding = false;
    call.setHead(toHead(response.statusCode, response._header));
  };
  response.assignSocket(connection);
  // The rest is what an HTTP server does for its responses.
  connection.on("drain", () => {
    // Only Node.js's own server can reset the flag behind this property.
    Object.defineProperty(response, "writableNeedDrain", { get: () => connection.writableNeedDrain, configurable: true });
    response.emit("drain");
  });
  response.on("finish", () => {
    call.write(EMPTY, true);
    request.resume();
  });
  call.onEnd(() => setImmediate(() => connection.destroy()));
  call.endsOnCancel = true;
  if (call.cancelled) call.cancel();
  return response;
}

/**
 * @param {number} status
 * @param {string} header An HTTP/1.1 head, whose names and values Node.js has checked.
 */
function toHead(status, header) {
  if (status < 200) throw new RangeError(`The status ${status} is not from 200 to 999`);
  const lines = header.split("\r\n").slice(1, -2);
  return [status, ...lines.map((line) => line.replace(": ", "\n"))].join("\n");
}

module.exports = { createRequest, createResponse };
