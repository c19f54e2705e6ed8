// Turns the agent's frames into calls of the handler, in each of Fission's calling styles.
"use strict";

const { Call } = require("./call.js");
const { Kind } = require("./channel.js");
const { parserFor } = require("./http/body.js");
const { Exchange } = require("./http/exchange.js");
const { sendError } = require("./http/send.js");
const { withinRequest } = require("./output.js");

/** @typedef {(...args: unknown[]) => unknown} Handler */

/**
 * @param {import("./channel.js").Channel} channel
 * @param {Handler} handler
 * @returns {(frame: import("./channel.js").Frame) => void}
 */
function serve(channel, handler) {
  /** @type {Map<number, Call>} */
  const calls = new Map();
  return (frame) => {
    if (frame.kind === Kind.CALL) {
      const call = new Call(channel, calls, frame);
      return withinRequest(call.requestId, () => begin(handler, call));
    }
    const call = calls.get(frame.id);
    if (call) withinRequest(call.requestId, () => pass(frame, call));
  };
}

/**
 * @param {import("./channel.js").Frame} frame
 * @param {Call} call
 */
function pass(frame, call) {
  switch (frame.kind) {
    case Kind.DATA:
      return call.receive(frame.body, frame.last);
    case Kind.CREDIT:
      return call.credit(Number(frame.head));
    case Kind.CANCEL:
      return call.cancel();
  }
}

/**
 * `request.body` is a plain property, so a body of a type that is parsed has to arrive before the handler runs.
 * @param {Handler} handler
 * @param {Call} call
 */
function begin(handler, call) {
  if (!call.complete && call.header("upgrade")) return upgrade(handler, call);
  const parse = parserFor(call);
  if (!parse) return void invoke(handler, new Exchange(call, undefined));
  call.collect(() => {
    try {
      invoke(handler, new Exchange(call, parse()));
    } catch (error) {
      sendError(call, error);
    }
  });
}

/**
 * @param {Handler} handler
 * @param {Call} call
 */
function upgrade(handler, call) {
  try {
    require("./http/sockets.js").openSocket(handler, call);
  } catch (error) {
    sendError(call, error);
  }
}

/**
 * @param {Handler} handler
 * @param {Exchange} exchange
 */
async function invoke(handler, exchange) {
  try {
    if (handler.length === 0) exchange.returned(await handler());
    else if (handler.length === 1) exchange.returned(await handler(exchange.context()));
    else await handler(exchange.context(), exchange.callback.bind(exchange));
  } catch (error) {
    exchange.threw(error);
  }
}

module.exports = { serve };
