// Node.js's own request and response, attached to a call instead of a TCP connection.
"use strict";

const http = require("node:http");
const { Writable } = require("node:stream");
const { EMPTY } = require("../channel.js");
const { logError } = require("../errors.js");
const { headersOf } = require("./place.js");
const { checkStatus } = require("./send.js");
const { socketLike } = require("./socket-like.js");

/** @typedef {import("../call.js").Call} Call */

const storeHeader = Reflect.get(http.ServerResponse.prototype, "_storeHeader");

/** What Node.js takes for the socket. It carries the response body alone: no head, no chunk framing. */
class Connection extends socketLike(Writable) {
  /** `on-finished`, which much middleware uses, takes an unreadable socket for a request that is over. */
  readable = true;
  /** @type {http.ServerResponse | undefined} */
  response;
  #call;

  /** @param {Call} call */
  constructor(call) {
    super(call);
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

  /** @type {Writable["_final"]} */
  _final(done) {
    done();
    this.destroy();
  }

  /** @type {Writable["_destroy"]} */
  _destroy(error, done) {
    if (error && !this.#call.ended) logError(error);
    this.#call.fail("crash", "the function closed the connection before its response was complete");
    done();
  }
}

/**
 * Fills in the request's line and headers, as Node.js's parser does.
 * @param {Call} call
 * @param {any} request An `IncomingMessage`, some of whose members have no types.
 * @param {boolean} hasBody
 */
function describeRequest(call, request, hasBody) {
  // Body parsers take a request with neither header for one with no body.
  const chunked = hasBody && !call.header("content-length") && !call.header("transfer-encoding");
  const headers = chunked ? [...headersOf(call), "transfer-encoding", "chunked"] : headersOf(call);
  request._addHeaderLines(headers, headers.length);
  request.httpVersion = "1.1";
  request.httpVersionMajor = request.httpVersionMinor = 1;
  request.method = call.method;
  request.url = call.url;
}

/**
 * @param {Call} call
 * @param {http.IncomingMessage} request
 */
function attachRequest(call, request) {
  describeRequest(call, request, call.hasBody);
  request.complete = !call.hasBody;
  request._read = () =>
    call.read((bytes) => {
      const last = (request.complete = call.complete);
      if (bytes.length > 0) request.push(bytes);
      if (last) request.push(null);
    });
  call.onEnd(() => {
    if (call.complete && !call.cancelled) return;
    // This destroys the socket too, so a response that is whole first gets to say that it has finished.
    setImmediate(() => request.destroy(Object.assign(new Error("aborted"), { code: "ECONNRESET" })));
  });
}

/**
 * @param {Call} call
 * @param {any} response A `ServerResponse`. Taking the head from it needs members that have no types.
 * @param {Connection} connection
 */
function attachResponse(call, response, connection) {
  connection.response = response;
  response.sendDate = false;
  response._storeHeader = (/** @type {string} */ statusLine, /** @type {unknown} */ headers) => {
    storeHeader.call(response, statusLine, headers);
    response._headerSent = true;
    response.chunkedEncoding = false;
    call.setHead(fromHttpHead(checkStatus(response.statusCode), response._header));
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
    response.req.resume();
  });
  call.onEnd(() => setImmediate(() => connection.destroy()));
  call.endsOnCancel = true;
  if (call.cancelled) call.cancel();
}

/**
 * @param {number} status
 * @param {string} head An HTTP/1.1 head, whose names and values Node.js has checked.
 */
function fromHttpHead(status, head) {
  return status + head.slice(head.indexOf("\r\n"), -4).replace(/\r\n([^:]+): /g, "\n$1\n");
}

module.exports = { Connection, attachRequest, attachResponse, describeRequest };
