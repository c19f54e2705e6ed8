// The interface `node`: an app that takes Node.js's own request and response.
"use strict";

const http = require("node:http");
const { EMPTY } = require("../channel.js");
const { logError } = require("../errors.js");
const { Connection, attachRequest, attachResponse, describeRequest } = require("../http/messages.js");
const { prefixOf } = require("../http/place.js");
const { RawConnection } = require("../http/raw-connection.js");
const { sendError } = require("../http/send.js");
const { frameworkOf } = require("../load/shape.js");
const { listeningServers, serverOf } = require("./listening.js");

/** @typedef {import("../call.js").Call} Call */
/** @typedef {(request: any, response: any) => any} Listener */

/**
 * @param {any} app
 * @returns {Promise<import("../serve.js").Service>}
 */
async function accept(app) {
  const framework = frameworkOf(app);
  if (framework === "Fastify") await app.ready();
  mountKoa();
  /** @type {http.Server | undefined} */
  const exported = framework === "Fastify" ? app.server : framework === "http.Server" ? app : undefined;
  const listener = exported ? undefined : toListener(app);
  const Request = bornAs(http.IncomingMessage, app.request);
  const Response = bornAs(http.ServerResponse, app.response);

  /** @param {Call} call */
  const begin = (call) => {
    // Looked up for each call, because an app may make its server only once it has reached its database.
    const server = exported ?? serverOf(app);
    if (!call.complete && call.header("upgrade")) {
      const upgrader = [server, ...listeningServers].find((candidate) => candidate?.listenerCount("upgrade"));
      if (upgrader) return upgrade(call, upgrader);
      call.hasBody = false;
      call.receive(EMPTY, true);
    }
    const connection = new Connection(call);
    const request = new Request(connection);
    attachRequest(call, request);
    mount(call, request);
    const response = new Response(request);
    attachResponse(call, response, connection);
    call.onerror = (error) => (response.writableEnded ? logError(error) : sendError(call, error));
    // A rejection comes to `onerror` as well, as one that nothing handled.
    if (server) server.emit("request", request, response);
    else listener?.(request, response);
  };
  return { begin, sockets: true };
}

/**
 * @param {any} app
 * @returns {Listener}
 */
function toListener(app) {
  if (typeof app !== "function") return app.callback();
  if (app.length < 3 || app.listen) return app;
  // A router or a piece of middleware leaves the last word to its caller.
  return (request, response) =>
    app(request, response, (/** @type {unknown} */ error) => {
      if (error) throw error;
      response.writeHead(404, { "content-type": "text/plain" }).end("Not Found");
    });
}

/**
 * Express swaps the prototype of each request and response for its own, which is slow unless they have it already.
 * @param {any} Message
 * @param {unknown} prototype
 * @returns {any}
 */
function bornAs(Message, prototype) {
  if (!(prototype instanceof Message)) return Message;
  /** @this {unknown} */
  function Born(/** @type {unknown} */ argument) {
    Message.call(this, argument);
  }
  Born.prototype = prototype;
  return Born;
}

/**
 * Sets what Express sets for an app that it mounts under a path.
 * @param {Call} call
 * @param {any} request
 */
function mount(call, request) {
  request.baseUrl = prefixOf(call);
  request.originalUrl = request.baseUrl + call.url;
}

/** Sets what koa-mount sets. An exported `app.callback()` does not lead to its app, so this goes to Koa's class. */
function mountKoa() {
  for (const file in require.cache) {
    if (!file.endsWith("/koa/lib/application.js")) continue;
    const { prototype } = require.cache[file]?.exports ?? {};
    const { createContext } = prototype;
    prototype.createContext = function (/** @type {any} */ request, /** @type {unknown} */ response) {
      const context = createContext.call(this, request, response);
      context.originalUrl = context.request.originalUrl = request.originalUrl ?? request.url;
      context.mountPath = request.baseUrl;
      return context;
    };
  }
}

/**
 * @param {Call} call
 * @param {http.Server} server
 */
function upgrade(call, server) {
  const connection = new RawConnection(call);
  /** @type {any} */
  const request = new http.IncomingMessage(/** @type {any} */ (connection));
  describeRequest(call, request, false);
  mount(call, request);
  request.upgrade = request.complete = true;
  request.push(null);
  // An open socket outlives an error in one of its listeners.
  call.onerror = (error) => (call.replied ? logError(error) : sendError(call, error));
  call.endsOnCancel = true;
  server.emit("upgrade", request, connection, EMPTY);
}

module.exports = { accept };
