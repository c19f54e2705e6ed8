// Tells apart the things that a handler may return, and converts those that JSON would turn into `{}`.
"use strict";

const { warnOnce } = require("../errors.js");
const { appendHeader } = require("./send.js");

const RESULT_KEYS = new Set(["status", "body", "headers"]);
const LAMBDA_KEYS = new Set(["statusCode", "headers", "multiValueHeaders", "cookies", "body", "isBase64Encoded"]);

/** @param {unknown} value */
function isPlain(value) {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

/**
 * @param {object} value
 * @param {Set<string>} keys
 */
function hasOnly(value, keys) {
  for (const key in value) {
    if (!keys.has(key)) return false;
  }
  return true;
}

/**
 * The name of a built-in class. Unlike `instanceof Response`, it does not make Node.js load its `fetch`.
 * @param {any} value
 * @returns {string | undefined}
 */
function tagOf(value) {
  return value?.[Symbol.toStringTag];
}

/** @param {unknown} value */
function isResponse(value) {
  return tagOf(value) === "Response";
}

/** @param {any} value */
function isResult(value) {
  return isPlain(value) && Object.keys(value).length > 0 && hasOnly(value, RESULT_KEYS);
}

/** @param {any} value */
function isLambdaResult(value) {
  const status = value?.statusCode;
  return Number.isInteger(status) && status >= 200 && status <= 599 && isPlain(value) && hasOnly(value, LAMBDA_KEYS);
}

/**
 * Says so if part of what a handler returned does not have the effect that it seems to ask for.
 * @param {any} value
 * @param {boolean} isTakenApart Whether it is read as `{status, body, headers}`, rather than sent as the body.
 */
function warnOfLoss(value, isTakenApart) {
  if (value.statusCode !== undefined) {
    warnOnce("The statusCode of the function's result does not set the status. Return {status, body, headers}.");
  } else if (isTakenApart && !hasOnly(value, RESULT_KEYS)) {
    warnOnce("Only status, body and headers of the function's result are sent. Put the rest in body.");
  }
}

/** @param {any} body */
function toBody(body) {
  const tag = tagOf(body);
  switch (tag) {
    case "ArrayBuffer":
      return Buffer.from(body);
    case "Blob":
    case "File":
      return body.stream();
    case "Map":
    case "Headers":
      return Object.fromEntries(body);
    case "Set":
    case "Generator":
      return [...body];
    case "URLSearchParams":
      return String(body);
    case "Response":
    case "FormData":
      throw new TypeError(`A ${tag} cannot be a result's body. Return a Response by itself.`);
    default:
      return body;
  }
}

/**
 * @param {any} headers An object, or what yields pairs: `Headers`, a `Map`, an array.
 * @param {any} body It may bring its own content type.
 * @returns {Record<string, unknown> | undefined}
 */
function toHeaders(headers, body) {
  const tag = tagOf(body);
  const type = tag === "URLSearchParams" ? "application/x-www-form-urlencoded" : (tag === "Blob" || tag === "File") && body.type;
  const isPairs = headers && Symbol.iterator in Object(headers);
  if (!type && !isPairs) return headers;
  /** @type {import("./send.js").Fields} */
  const fields = new Map();
  for (const pair of isPairs ? headers : Object.entries(headers ?? {})) {
    if (!Array.isArray(pair)) throw new TypeError("A result's headers must be an object, or pairs of a name and a value");
    appendHeader(fields, pair[0], pair[1]);
  }
  if (type && !fields.has("content-type")) fields.set("content-type", type);
  return Object.fromEntries(fields);
}

module.exports = { isLambdaResult, isPlain, isResponse, isResult, toBody, toHeaders, warnOfLoss };
