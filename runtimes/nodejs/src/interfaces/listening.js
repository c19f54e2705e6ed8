// Makes an app's own `listen()` harmless. A real port would clash between instances, and let callers past the router.
"use strict";

const http = require("node:http");
const { syncBuiltinESMExports } = require("node:module");
const net = require("node:net");

/** @type {WeakMap<Function, http.Server>} */
const byListener = new WeakMap();
/** @type {http.Server[]} The HTTP servers that were told to listen. */
const listeningServers = [];

function interceptListening() {
  const { createServer } = http;
  http.createServer = (/** @type {any[]} */ ...args) => {
    const server = createServer(...args);
    const listener = args.find((argument) => typeof argument === "function");
    if (listener && !byListener.has(listener)) byListener.set(listener, server);
    return server;
  };
  syncBuiltinESMExports();

  const { listen } = net.Server.prototype;
  net.Server.prototype.listen = function (/** @type {any[]} */ ...args) {
    const port = Number(args[0]?.port ?? args[0]);
    // Whoever asks for any free port, or for a Unix socket, means to connect to it.
    if (!("requestTimeout" in this) || !(port > 0 || args[0] === undefined)) return Reflect.apply(listen, this, args);
    const server = /** @type {http.Server} */ (this);
    pretendToListen(
      server,
      port || 80,
      args.find((argument) => typeof argument === "function"),
    );
    return this;
  };
}

/**
 * @param {http.Server} server
 * @param {number} port
 * @param {(() => void) | undefined} onlistening
 */
function pretendToListen(server, port, onlistening) {
  listeningServers.push(server);
  server.address = () => ({ address: "127.0.0.1", family: "IPv4", port });
  Object.defineProperty(server, "listening", { value: true, configurable: true });
  if (onlistening) server.once("listening", onlistening);
  process.nextTick(() => server.emit("listening"));
}

/**
 * The server that the app made for itself. Libraries such as Socket.IO attach to that, and not to the app.
 * @param {Function} listener
 */
function serverOf(listener) {
  return byListener.get(listener);
}

module.exports = { interceptListening, listeningServers, serverOf };
