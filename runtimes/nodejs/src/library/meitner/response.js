// An answer that has been read to its end.
"use strict";

const { ConflictError, MeitnerError } = require("./errors.js");

class Response {
  /** @param {import("./exchange.js").Answer} answer */
  constructor({ status, headers, content }) {
    this.status = status;
    this.headers = headers;
    this.content = Buffer.from(content.buffer, content.byteOffset, content.length);
  }

  get ok() {
    return this.status >= 200 && this.status < 300;
  }

  get text() {
    return this.content.toString();
  }

  json() {
    return JSON.parse(this.text);
  }

  get id() {
    return this.status === 202 ? property(this, "invocationId") : undefined;
  }
}

/**
 * @param {Response} response
 * @param {string} name
 * @returns {string | undefined}
 */
function property(response, name) {
  try {
    return response.json()[name];
  } catch {
    return undefined;
  }
}

/**
 * Throws a refusal of the door's. A sibling's own errors pass.
 * @param {Response} response
 */
function accepted(response) {
  const code = response.headers["x-meitner-refusal"];
  if (!code) return response;
  throw new (code === "version_conflict" ? ConflictError : MeitnerError)(
    property(response, "error") ?? code,
    code,
    response.status,
  );
}

module.exports = { Response, accepted };
