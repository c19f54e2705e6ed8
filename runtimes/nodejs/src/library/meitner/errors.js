// What the module throws, besides TypeError and RangeError for a bad argument.
"use strict";

class MeitnerError extends Error {
  name = "MeitnerError";

  /**
   * @param {string} message
   * @param {string} code
   * @param {number} status 0 if no answer came.
   */
  constructor(message, code, status = 0) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

class ConflictError extends MeitnerError {
  name = "ConflictError";
}

module.exports = { ConflictError, MeitnerError };
