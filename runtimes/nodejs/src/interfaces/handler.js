// The interface `handler`: each of Fission's calling styles.
"use strict";

const { parserFor } = require("../http/body.js");
const { Exchange } = require("../http/exchange.js");

/** @typedef {(...args: unknown[]) => unknown} Handler */

/**
 * @param {Handler} handler
 * @returns {import("../serve.js").Service}
 */
function accept(handler) {
  return { begin: (call) => begin(handler, call), sockets: true };
}

/**
 * `request.body` is a plain property, so a body of a type that is parsed has to arrive before the handler runs.
 * @param {Handler} handler
 * @param {import("../call.js").Call} call
 */
function begin(handler, call) {
  if (!call.complete && call.header("upgrade")) return require("../http/sockets.js").openSocket(handler, call);
  const parse = parserFor(call);
  if (parse) call.collect(() => invoke(handler, call, parse()));
  else invoke(handler, call, undefined);
}

/**
 * @param {Handler} handler
 * @param {import("../call.js").Call} call
 * @param {unknown} body
 */
async function invoke(handler, call, body) {
  const exchange = new Exchange(call, body);
  call.promised = true;
  try {
    if (handler.length === 0) exchange.returned(await handler());
    else if (handler.length === 1) exchange.returned(await handler(exchange.context()));
    else exchange.returnedBesideCallback(await handler(exchange.context(), exchange.callback.bind(exchange)));
  } catch (error) {
    exchange.threw(error);
  }
  call.promised = false;
}

module.exports = { accept };
