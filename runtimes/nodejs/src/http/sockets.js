// WebSockets: `ws` speaks the protocol, over a stream that is made of a call's two bodies.
"use strict";

const { EMPTY } = require("../channel.js");
const { logError } = require("../errors.js");
const { requireBase } = require("../packages/index.js");
const { RawConnection } = require("./raw-connection.js");

/** A client that has not answered one ping by the time of the next is dropped. */
const PING_MS = 60_000;
const INTERNAL_ERROR = 1011;

const server = new (requireBase("ws").WebSocketServer)({ noServer: true });

/**
 * @param {import("../interfaces/handler.js").Handler} handler
 * @param {import("../call.js").Call} call
 */
function openSocket(handler, call) {
  const headers = Object.create(null);
  for (let i = 0; i < call.headers.length; i += 2) headers[call.headers[i]] = call.headers[i + 1];
  server.handleUpgrade(
    { method: call.method, url: call.url, headers },
    new RawConnection(call),
    EMPTY,
    async (/** @type {any} */ ws) => {
      let answered = true;
      const pings = setInterval(() => {
        if (answered) ws.ping();
        else ws.terminate();
        answered = false;
      }, PING_MS);
      ws.on("pong", () => (answered = true));
      ws.on("close", () => clearInterval(pings));
      ws.on("error", logError);
      try {
        await handler(ws, server.clients);
      } catch (error) {
        logError(error);
        ws.close(INTERNAL_ERROR);
      }
    },
  );
}

module.exports = { openSocket };
