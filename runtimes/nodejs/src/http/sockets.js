// WebSockets: `ws` speaks the protocol, over a stream that is made of a call's two bodies.
"use strict";

const { Duplex } = require("node:stream");
const { EMPTY } = require("../channel.js");
const { logError } = require("../errors.js");
const { requireBase } = require("../packages/index.js");

/** A client that has not answered one ping by the time of the next is dropped. */
const PING_MS = 60_000;
const INTERNAL_ERROR = 1011;

const server = new (requireBase("ws").WebSocketServer)({ noServer: true });

/**
 * @param {import("../serve.js").Handler} handler
 * @param {import("../call.js").Call} call
 */
function openSocket(handler, call) {
  const headers = Object.create(null);
  for (let i = 0; i < call.headers.length; i += 2) headers[call.headers[i]] = call.headers[i + 1];
  server.handleUpgrade(
    { method: call.method, url: call.url, headers },
    connection(call),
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

/** @param {import("../call.js").Call} call */
function connection(call) {
  const stream = new Duplex({
    read() {
      call.read((bytes) => stream.push(bytes.length > 0 ? bytes : null));
    },
    write(bytes, _, done) {
      call.write(call.replied ? bytes : takeHead(call, bytes), false, done);
    },
    final(done) {
      call.write(EMPTY, true, done);
    },
    destroy(error, done) {
      call.fail("crash", "The function dropped its WebSocket.");
      done(error);
    },
  });
  // After an orderly end, what has arrived is still to be read: it may hold the client's reason for closing.
  call.onEnd(() => (call.cancelled ? stream.destroy() : call.receive(EMPTY, true)));
  return stream;
}

/**
 * `ws` writes its answer to the handshake in one piece, as HTTP. Returns the body, which a refusal has.
 * @param {import("../call.js").Call} call
 * @param {Buffer} answer
 */
function takeHead(call, answer) {
  const end = answer.indexOf("\r\n\r\n");
  const [status, ...headers] = answer.toString("latin1", 0, end).split("\r\n");
  call.setHead([status.split(" ")[1], ...headers.map((header) => header.replace(": ", "\n"))].join("\n"));
  return answer.subarray(end + 4);
}

module.exports = { openSocket };
