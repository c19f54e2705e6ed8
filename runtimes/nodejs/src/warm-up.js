// Uses a spare's idle time to pay the costs that the first load and the first call would otherwise pay.
"use strict";

const path = require("node:path");
const { setImmediate, setTimeout } = require("node:timers/promises");
const { Channel, Kind } = require("./channel.js");
const { accept } = require("./interfaces/handler.js");
const { load } = require("./load/index.js");
const { isInstalled, requireBase } = require("./packages/index.js");
const { serve } = require("./serve.js");

/** Spares that are taken sooner than this are part of a burst, which needs the processor more. */
const IDLE_MS = 500;
const CALL_HEAD = "1000\nwarm-up\nPOST\n/?a=b\ncontent-type\napplication/json";

/**
 * Works in short steps, so that a `LOAD` never waits long.
 * @param {() => boolean} isSpare
 * @param {boolean} hasOwnLibraries It is told what to load, which is not the base packages.
 */
async function warmUp(isSpare, hasOwnLibraries) {
  /** @param {() => unknown} action */
  const step = async (action) => {
    await setImmediate();
    if (isSpare()) await action();
  };

  for (const sample of ["commonjs.js", "module.mjs"]) {
    await step(async () => rehearse(await load({ path: path.join(__dirname, "samples", sample) })));
  }

  if (hasOwnLibraries) return;
  do await setTimeout(IDLE_MS);
  while (isSpare() && !isInstalled());
  if (!isSpare()) return;
  for (const name of ["node:http", "node:zlib", "mime-db", "iconv-lite", "qs"]) await step(() => requireBase(name));
  for (const name of Object.keys(requireBase("express/package.json").dependencies)) await step(() => requireBase(name));
  await step(() => rehearse(accept((/** @type {any} */ { request, response }) => response.json(request.query))));
}

/** @param {string} name Of the interface that a spare is kept for. */
async function rehearseInterface(name) {
  if (name !== "node") return;
  const listener = (/** @type {unknown} */ _, /** @type {import("node:http").ServerResponse} */ response) => response.end("{}");
  rehearse(await require("./interfaces/node.js").accept(listener));
}

/**
 * Makes one call, whose answer goes nowhere.
 * @param {import("./serve.js").Service} service
 */
function rehearse(service) {
  const channel = new Channel((bytes) => channel.receive(bytes));
  channel.onframe = serve(channel, service);
  channel.send(Kind.CALL, 1, CALL_HEAD, Buffer.from("{}"), true);
}

module.exports = { rehearseInterface, warmUp };
