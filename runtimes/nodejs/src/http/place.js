// Where the caller found the function, from the headers that only the router can set. A tick has none of them.
"use strict";

/** @typedef {import("../call.js").Call} Call */

/** @param {Call} call */
function schemeOf(call) {
  return call.header("x-forwarded-proto") ?? "http";
}

/** @param {Call} call */
function hostOf(call) {
  return call.header("x-forwarded-host") ?? call.header("host") ?? "localhost";
}

/** @param {Call} call */
function clientOf(call) {
  return call.header("x-forwarded-for") ?? "127.0.0.1";
}

/** @param {Call} call */
function prefixOf(call) {
  return call.header("x-forwarded-prefix") ?? "";
}

/**
 * The call's headers, names and values in turn, with the host that the caller asked for.
 * @param {Call} call
 */
function headersOf(call) {
  const host = hostOf(call);
  if (call.header("host") === host) return call.headers;
  return ["host", host, ...call.headers.filter((_, i) => call.headers[i - (i % 2)] !== "host")];
}

module.exports = { clientOf, headersOf, hostOf, prefixOf, schemeOf };
