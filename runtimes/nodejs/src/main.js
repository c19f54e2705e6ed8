// An instance: waits as a spare, loads one function, then serves its calls.
"use strict";

const net = require("node:net");
const { Channel, Kind } = require("./channel.js");
const { currentCall } = require("./current-call.js");
const { explainSocketErrors, isOutOfMemory, logError } = require("./errors.js");
const ahead = require("./load/ahead.js");
const { load, locateCode } = require("./load/index.js");
const { markLines } = require("./output.js");
const { reportWaits } = require("./packages/index.js");
const { serve } = require("./serve.js");
const { rehearseInterface, warmUp } = require("./warm-up.js");

/** The event loop sets no limit of its own; the agent applies the function's. */
const SLOTS = 10_000;

/** @param {import("./load/index.js").Load} request */
async function specialise(request) {
  Object.assign(process.env, request.env);
  reportWaits((subject) => {
    channel.sendJson(Kind.WAITING, 0, subject);
    channel.flush();
  });
  try {
    process.chdir(locateCode(request.path).root);
    if (process.env.MEITNER_DEBUG_PORT) require("./debug/index.js").startDebugging();
    ahead.begin();
    const service = await load(request);
    channel.onframe = serve(channel, service);
    channel.sendJson(Kind.LOADED, 0, { slots: SLOTS, sockets: service.sockets, stops: Boolean(service.stop), imports: true });
  } catch (error) {
    const { message, cause } = /** @type {Error} */ (error);
    channel.sendJson(Kind.FAIL, 0, { kind: isOutOfMemory(cause) ? "out_of_memory" : "load", message });
  }
  channel.flush();
}

/** @param {unknown} error It fails the call that set the failing work going, if that is still open. */
function onUncaught(error) {
  const onerror = currentCall()?.onerror ?? logError;
  onerror(error);
}

/** @param {unknown} error A handler that is still at work may have left this promise to itself on purpose. */
function onUnhandledRejection(error) {
  if (currentCall()?.promised) logError(error);
  else onUncaught(error);
}

for (const stream of [process.stdout, process.stderr]) {
  // Output queued inside the process would be lost when the agent kills it.
  Reflect.get(stream, "_handle")?.setBlocking?.(true);
  // Logging a failure to log would never end.
  stream.on("error", () => {});
  markLines(stream);
}
process.on("uncaughtException", onUncaught);
process.on("unhandledRejection", onUnhandledRejection);
explainSocketErrors();
// For the module `meitner`.
Object.defineProperty(globalThis, Symbol.for("meitner.currentCall"), { value: currentCall });
// The module loader alone can fill the default ten frames, hiding the line of the function that is at fault.
Error.stackTraceLimit = 20;

const socket = new net.Socket({ fd: 3 });
const channel = new Channel((bytes) => socket.write(bytes));
socket.on("data", (bytes) => channel.receive(bytes));
socket.on("error", () => process.exit());
socket.on("end", () => process.exit());

let spare = true;
channel.onframe = (/** @type {import("./channel.js").Frame} */ { kind, head, body }) => {
  if (!spare || (kind !== Kind.LOAD && kind !== Kind.WARM)) return;
  const request = JSON.parse(Buffer.from(head, "latin1").toString());
  if (kind === Kind.WARM) {
    ahead.prepare(body.toString(), request.path ?? request.env.MEITNER_LAYER);
    rehearseInterface(request.interface).then(() => channel.sendJson(Kind.LOADED, 0, {}), logError);
    return;
  }
  spare = false;
  specialise(request);
};
channel.sendJson(Kind.HELLO, 0, { pid: process.pid });
channel.flush();
warmUp(() => spare, process.argv.splice(2).includes("warm")).catch(logError);
