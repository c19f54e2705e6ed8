// The requests for keys, and what their answers mean.
"use strict";

const { isUtf8 } = require("node:buffer");
const { MeitnerError } = require("./errors.js");
const { accepted } = require("./response.js");
const { duration, integer, quote, segment, toJson } = require("./values.js");

/** @typedef {import("./response.js").Response} Response */

const PAGE_KEYS = 1000;

/** @param {string} key */
function get(key) {
  return { method: "GET", path: `/v1/state/${segment(key)}` };
}

/**
 * @param {string} key
 * @param {Uint8Array} body
 * @param {import("./types.js").Expiry & import("./types.js").Condition} options
 */
function put(key, body, { ttl, ifVersion } = {}) {
  return { ...get(key), method: "PUT", headers: { ...condition(ifVersion), "x-fission-state-ttl": duration(ttl) }, body };
}

/**
 * @param {string} key
 * @param {import("./types.js").Condition} options
 */
function remove(key, { ifVersion } = {}) {
  return { ...get(key), method: "DELETE", headers: condition(ifVersion) };
}

/**
 * @param {string} key
 * @param {number} by
 * @param {import("./types.js").Expiry} options
 */
function increment(key, by = 1, { ttl } = {}) {
  return post(`${get(key).path}/increment`, { by: integer(by, "The amount"), ttl: duration(ttl) });
}

/**
 * @param {string} prefix
 * @param {number} wanted
 * @param {string | undefined} cursor
 */
function page(prefix, wanted, cursor) {
  const path = `/v1/state?prefix=${quote(prefix)}&limit=${Math.min(wanted, PAGE_KEYS)}`;
  return { method: "GET", path: cursor ? `${path}&cursor=${quote(cursor)}` : path };
}

/**
 * @param {string} path
 * @param {object} order
 */
function post(path, order) {
  return { method: "POST", path, headers: { "content-type": "application/json" }, body: toJson(order) };
}

/** @param {number | undefined} version */
function condition(version) {
  return version == null ? {} : { "if-match": String(integer(version, "A version")) };
}

/** @param {Response} response */
function content(response) {
  return response.status === 404 ? undefined : accepted(response).content;
}

/** @param {Response} response */
function version(response) {
  return Number(accepted(response).headers["x-fission-state-version"]);
}

/** @param {Response} response */
function stored(response) {
  const bytes = content(response);
  return { bytes, version: bytes ? version(response) : 0 };
}

/**
 * @param {string} key
 * @param {Buffer | undefined} bytes
 * @param {unknown} [fallback]
 */
function decode(key, bytes, fallback) {
  if (!bytes) return fallback;
  try {
    return JSON.parse(isUtf8(bytes) ? bytes.toString() : "");
  } catch {
    throw new MeitnerError(`The value of ${JSON.stringify(key)} is not JSON; read it with getBytes`, "not_json");
  }
}

module.exports = { content, decode, get, increment, page, post, put, remove, stored, version };
