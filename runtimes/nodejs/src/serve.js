// Turns the agent's frames into calls, and hands those to the function's interface.
"use strict";

const { Call } = require("./call.js");
const { Kind, MAX_BODY_BYTES } = require("./channel.js");
const { withinCall } = require("./current-call.js");
const { sendError } = require("./http/send.js");
const { report } = require("./load/ahead.js");

/**
 * A loaded function.
 * @typedef {object} Service
 * @property {(call: Call) => void} begin
 * @property {boolean} [sockets] Whether it takes WebSockets.
 * @property {() => Promise<void>} [stop] Finishes the work that outlives calls.
 */

/**
 * @param {import("./channel.js").Channel} channel
 * @param {Service} service
 * @returns {(frame: import("./channel.js").Frame) => void}
 */
function serve(channel, service) {
  /** @type {Map<number, Call>} */
  const calls = new Map();
  return (frame) => {
    if (frame.kind === Kind.RETIRE) return void service.stop?.().finally(() => process.exit());
    if (frame.kind === Kind.IMPORTS) return channel.send(Kind.IMPORTS, 0, "", wholeLines(report()));
    const call = frame.kind === Kind.CALL ? new Call(channel, calls, frame) : calls.get(frame.id);
    if (call) withinCall(call, () => pass(frame, call, service));
  };
}

/**
 * @param {import("./channel.js").Frame} frame
 * @param {Call} call
 * @param {Service} service
 */
function pass(frame, call, service) {
  // An error must not get further: it would lose the frames that were read with this one, which are other calls'.
  try {
    switch (frame.kind) {
      case Kind.CALL:
        return service.begin(call);
      case Kind.DATA:
        return call.receive(frame.body, frame.last);
      case Kind.CREDIT:
        return call.credit(Number(frame.head));
      case Kind.CANCEL:
        return call.cancel();
    }
  } catch (error) {
    if (call.onerror) call.onerror(error);
    else sendError(call, error);
  }
}

/** @param {string} lines As many of them as fit in a frame. */
function wholeLines(lines) {
  const bytes = Buffer.from(lines).subarray(0, MAX_BODY_BYTES);
  return bytes.subarray(0, bytes.lastIndexOf("\n") + 1);
}

module.exports = { serve };
