// `request.body`, by the rules of Express's body parsers but without loading them.
"use strict";

const querystring = require("node:querystring");
const { RequestError } = require("../errors.js");

/** @type {Map<string, "gunzipSync" | "inflateSync" | "brotliDecompressSync">} */
const DECOMPRESSORS = new Map([
  ["gzip", "gunzipSync"],
  ["deflate", "inflateSync"],
  ["br", "brotliDecompressSync"],
]);
const UTF8 = new TextDecoder();

/**
 * @param {import("../call.js").Call} call
 * @returns {(() => unknown) | undefined} What parses the body once it has arrived, if its type is one that is parsed.
 */
function parserFor(call) {
  const contentType = call.header("content-type")?.toLowerCase();
  if (!contentType || !(call.hasBody || call.header("content-length"))) return undefined;
  const type = contentType.split(";", 1)[0].trim();
  const text = () => decode(content(call), /;\s*charset="?([^\s";]+)/.exec(contentType)?.[1]);

  if (type === "application/json") return () => parseJson(text());
  if (type === "application/x-www-form-urlencoded") return () => ({ ...querystring.parse(text(), "&", "=", { maxKeys: 0 }) });
  if (type === "application/octet-stream") return () => content(call);
  return type.startsWith("text/") ? text : undefined;
}

/**
 * The body, decompressed. The call keeps it as sent, so that the request can still be read as a stream.
 * @param {import("../call.js").Call} call
 */
function content(call) {
  const bytes = Buffer.concat(call.chunks);
  call.chunks = bytes.length > 0 ? [bytes] : [];
  const encoding = call.header("content-encoding")?.toLowerCase() || "identity";
  if (encoding === "identity") return bytes;

  const decompressor = DECOMPRESSORS.get(encoding);
  if (!decompressor) throw new RequestError(415, "Unsupported content encoding");
  // The platform's limit sees only the compressed size, and a few kilobytes must not fill the instance's memory.
  const maxOutputLength = Math.floor(require("node:v8").getHeapStatistics().heap_size_limit / 8);
  try {
    return require("node:zlib")[decompressor](bytes, { maxOutputLength });
  } catch (error) {
    if (error instanceof RangeError) throw new RequestError(413, "The decompressed body is too large for the function's memory");
    throw new RequestError(400, `The request body is not valid ${encoding}`);
  }
}

/**
 * @param {Buffer} bytes
 * @param {string} charset
 */
function decode(bytes, charset = "utf-8") {
  try {
    return (charset === "utf-8" ? UTF8 : new TextDecoder(charset)).decode(bytes);
  } catch (error) {
    throw error instanceof RangeError ? new RequestError(415, "Unsupported charset") : error;
  }
}

/** @param {string} text */
function parseJson(text) {
  let value;
  try {
    value = text === "" ? {} : JSON.parse(text);
  } catch {
    throw new RequestError(400, "The request body is not valid JSON");
  }
  if (typeof value !== "object" || value === null) throw new RequestError(400, "A JSON body must be an object or an array");
  return value;
}

module.exports = { parserFor };
