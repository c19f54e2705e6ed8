// Which call the running code works for. Calls run side by side, and each one's timers and promises inherit it.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");

/** @type {AsyncLocalStorage<import("./call.js").Call>} */
const calls = new AsyncLocalStorage();

/**
 * @param {import("./call.js").Call} call
 * @param {() => void} work
 */
function withinCall(call, work) {
  calls.run(call, work);
}

function currentCall() {
  return calls.getStore();
}

module.exports = { currentCall, withinCall };
