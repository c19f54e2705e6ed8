// The requests that call a sibling, and publish to a topic.
"use strict";

const { binary, duration, headerValue, milliseconds, segment, subpath, toJson } = require("./values.js");

const DEPTH = "x-fission-invocation-depth";
/** These are about the connection to the door. They are dropped, so that a function can pass on all the headers that it got. */
const OWN_HEADERS = /^(authorization|connection|content-length|expect|host|keep-alive|te|trailer|transfer-encoding|upgrade)$/i;

/**
 * @param {string} name
 * @param {import("./types.js").CallOptions} options
 * @returns {import("./exchange.js").Request}
 */
function call(name, options = {}) {
  const { method, path = "", headers: given = {}, queue, delay, key, timeout } = options;
  const { body, type } = content(options);
  /** @type {Record<string, string | undefined>} */
  const headers = { "content-type": type };
  for (const [field, value] of Symbol.iterator in given ? given : Object.entries(given)) {
    if (value != null && !OWN_HEADERS.test(field)) headers[field.toLowerCase()] = headerValue(value);
  }
  if (queue || delay != null) headers["x-fission-invoke-mode"] = "async";
  else if (key != null) throw new TypeError("Only a queued call can have a key; add queue: true");
  if (delay != null) headers["x-meitner-delay"] = duration(delay);
  if (key != null) headers["x-fission-dedup-key"] = headerValue(key);
  // Node.js would wait for a tunnel.
  if (method?.toUpperCase() === "CONNECT") throw new RangeError("A function cannot be called with CONNECT");
  return {
    method: method ?? (body ? "POST" : "GET"),
    path: `/v1/call/${segment(name)}${subpath(path)}`,
    headers: { ...headers, ...lineage() },
    body,
    isCall: true,
    timeoutMs: timeout == null ? undefined : milliseconds(timeout),
  };
}

/**
 * @param {string} topic
 * @param {import("./types.js").Content} options
 */
function publish(topic, options = {}) {
  const { body, type } = content(options);
  return { method: "POST", path: `/v1/topics/${segment(topic)}`, headers: { "content-type": type, ...lineage() }, body };
}

/** @param {import("./types.js").Content} options */
function content({ json, body }) {
  if (body == null) return json === undefined ? {} : { body: toJson(json), type: "application/json" };
  if (json !== undefined) throw new TypeError("Give json or body, not both");
  if (typeof body === "string") return { body: Buffer.from(body), type: "text/plain; charset=utf-8" };
  return { body: binary(body), type: "application/octet-stream" };
}

/** Calls run side by side, so the door cannot tell which one this is for. A global reaches a bundled copy of this module too. */
function lineage() {
  const served = Reflect.get(globalThis, Symbol.for("meitner.currentCall"))?.();
  return served ? { "x-request-id": served.requestId, [DEPTH]: served.header(DEPTH) ?? "0" } : {};
}

module.exports = { call, publish };
