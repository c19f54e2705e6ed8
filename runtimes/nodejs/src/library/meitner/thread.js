// The thread that exchanges requests for one that is blocked.
"use strict";

const { workerData } = require("node:worker_threads");
const { MeitnerError } = require("./errors.js");
const { exchange } = require("./exchange.js");

/** @type {{port: import("node:worker_threads").MessagePort, signal: Int32Array}} */
const { port, signal } = workerData;

function wake() {
  Atomics.add(signal, 0, 1);
  Atomics.notify(signal, 0);
}

port.on("message", async ({ door, request }) => {
  try {
    port.postMessage({ answer: await exchange(door, request) });
  } catch (error) {
    // An error arrives without its class and its properties.
    port.postMessage({ error, code: error instanceof MeitnerError && error.code });
  }
  wake();
});
wake();
