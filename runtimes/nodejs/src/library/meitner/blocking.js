// Has a thread exchange a request, and blocks until the answer is there.
"use strict";

const path = require("node:path");
const { MessageChannel, Worker, receiveMessageOnPort } = require("node:worker_threads");
const { MeitnerError } = require("./errors.js");

/** A thread that fails to start says so in an event, which a blocked thread never gets. */
const START_MS = 20_000;

/** @type {{port: import("node:worker_threads").MessagePort, signal: Int32Array} | undefined} */
let thread;

function start() {
  const { port1, port2 } = new MessageChannel();
  const signal = new Int32Array(new SharedArrayBuffer(4));
  // A bundler may have moved this file away from the others.
  const folder = process.env.MEITNER_RUNTIME ? path.join(process.env.MEITNER_RUNTIME, "library", "meitner") : __dirname;
  // The function's preloads, in its options or in NODE_OPTIONS, are not for this thread.
  const options = { workerData: { port: port2, signal }, transferList: [port2], execArgv: [], env: {} };
  const worker = new Worker(path.join(folder, "thread.js"), options);
  worker.unref();
  if (Atomics.wait(signal, 0, 0, START_MS) === "timed-out") {
    worker.terminate();
    throw new MeitnerError("The thread of meitner/sync did not start", "connection_failed");
  }
  return { port: port1, signal };
}

/**
 * @param {import("./exchange.js").Door} door
 * @param {import("./exchange.js").Request} request
 * @returns {import("./exchange.js").Answer}
 */
function exchangeInThread(door, request) {
  const { port, signal } = (thread ??= start());
  port.postMessage({ door, request });
  for (;;) {
    const count = Atomics.load(signal, 0);
    const { answer, error, code } = receiveMessageOnPort(port)?.message ?? {};
    if (answer) return answer;
    if (error) throw code ? new MeitnerError(error.message, code) : error;
    Atomics.wait(signal, 0, count);
  }
}

module.exports = { exchangeInThread };
