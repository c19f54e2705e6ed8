// Sends a result in the format of Lambda's function URLs.
"use strict";

const { EMPTY } = require("../channel.js");
const { appendHeader, checkStatus, sendExactly } = require("./send.js");
const { toHeaders } = require("./results.js");

/**
 * @param {import("../call.js").Call} call
 * @param {any} result
 * @param {Record<string, unknown>} [defaults] Headers that were set in another way.
 */
function sendLambdaResult(call, result, defaults) {
  const parts = result?.statusCode == null ? { statusCode: 200, body: JSON.stringify(result) ?? "null" } : result;
  /** @type {import("./send.js").Fields} */
  const fields = new Map();
  for (const [name, values] of Object.entries(parts.multiValueHeaders ?? {})) appendHeader(fields, name, values);
  for (const [name, value] of Object.entries(toHeaders(parts.headers, undefined) ?? {})) {
    // Adapters give a header in both places.
    if (![fields.get(name.toLowerCase())].flat().includes(String(value))) appendHeader(fields, name, value);
  }
  appendHeader(fields, "set-cookie", parts.cookies);
  for (const name in defaults) {
    if (name === "set-cookie" || !fields.has(name)) appendHeader(fields, name, defaults[name]);
  }
  if (!fields.has("content-type")) fields.set("content-type", "application/json");
  sendExactly(call, checkStatus(parts.statusCode), fields, toBytes(parts));
}

/** @param {{body?: unknown, isBase64Encoded?: unknown}} result */
function toBytes({ body, isBase64Encoded }) {
  if (body == null) return EMPTY;
  if (body instanceof Uint8Array) return body;
  if (typeof body !== "string") return Buffer.from(JSON.stringify(body));
  return Buffer.from(body, isBase64Encoded === true || isBase64Encoded === "true" ? "base64" : "utf8");
}

module.exports = { sendLambdaResult };
