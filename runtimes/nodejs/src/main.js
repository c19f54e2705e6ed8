// An instance: waits as a spare, loads one function, then serves its calls.
"use strict";

const net = require("node:net");
const { Channel, Kind } = require("./channel.js");
const { explainSocketErrors, isOutOfMemory, logError } = require("./errors.js");
const { load } = require("./load/index.js");
const { markLines } = require("./output.js");
const { serve } = require("./serve.js");
const { warmUp } = require("./warm-up.js");

/** The event loop sets no limit of its own; the agent applies the function's. */
const SLOTS = 10_000;

/** @param {{path: string, entrypoint?: string, env?: Record<string, string>}} request The head of `LOAD`. */
async function specialise({ path, entrypoint, env }) {
  Object.assign(process.env, env);
  try {
    channel.onframe = serve(channel, await load(path, entrypoint ?? ""));
    channel.sendJson(Kind.LOADED, 0, { slots: SLOTS, sockets: true });
  } catch (error) {
    const { message, cause } = /** @type {Error} */ (error);
    channel.sendJson(Kind.FAIL, 0, { kind: isOutOfMemory(cause) ? "out_of_memory" : "load", message });
  }
  channel.flush();
}

for (const stream of [process.stdout, process.stderr]) {
  // Output queued inside the process would be lost when the agent kills it.
  Reflect.get(stream, "_handle")?.setBlocking?.(true);
  // Logging a failure to log would never end.
  stream.on("error", () => {});
  markLines(stream);
}
process.on("uncaughtException", logError);
process.on("unhandledRejection", logError);
explainSocketErrors();
// The module loader alone can fill the default ten frames, hiding the line of the function that is at fault.
Error.stackTraceLimit = 20;

const socket = new net.Socket({ fd: 3 });
const channel = new Channel((bytes) => socket.write(bytes));
socket.on("data", (bytes) => channel.receive(bytes));
socket.on("error", () => process.exit());
socket.on("end", () => process.exit());

let spare = true;
channel.onframe = (/** @type {import("./channel.js").Frame} */ { kind, head }) => {
  if (kind !== Kind.LOAD || !spare) return;
  spare = false;
  specialise(JSON.parse(Buffer.from(head, "latin1").toString()));
};
channel.sendJson(Kind.HELLO, 0, { pid: process.pid });
channel.flush();
warmUp(() => spare).catch(logError);
