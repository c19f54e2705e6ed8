// Express's own request and response, attached to a call instead of a TCP connection.
"use strict";

const http = require("node:http");
const { RequestError } = require("../errors.js");
const { requireBase } = require("../packages/index.js");
const { Connection, attachRequest, attachResponse } = require("./messages.js");
const { prefixOf } = require("./place.js");
const { sendError } = require("./send.js");

/** @typedef {import("../call.js").Call} Call */

/** @type {import("express").Express} */
const app = requireBase("express")();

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
  /** @type {any} */
  const request = new Request(/** @type {any} */ (new Connection(call)));
  attachRequest(call, request);
  request.originalUrl = call.url;
  request.baseUrl = prefixOf(call);
  request.params = {};
  request.body = body;
  request[EXCHANGE] = exchange;
  // `sendFile` and `format` report here, with a status when the request is at fault.
  request.next = (/** @type {any} */ error) => {
    const status = error ? error.status : 404;
    sendError(call, status >= 400 && status < 500 ? new RequestError(status, http.STATUS_CODES[status] ?? "") : error);
  };
  return request;
}

/**
 * @param {Call} call
 * @param {import("express").Request} request
 * @returns {import("express").Response}
 */
function createResponse(call, request) {
  /** @type {any} */
  const response = new Response(request);
  response.locals = Object.create(null);
  response.setHeader("X-Powered-By", "Express");
  attachResponse(call, response, new Connection(call));
  return response;
}

module.exports = { createRequest, createResponse };
