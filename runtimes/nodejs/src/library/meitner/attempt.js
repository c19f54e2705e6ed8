// One attempt at a transaction: what it has read, and what it means to write.
"use strict";

const { MeitnerError } = require("./errors.js");
const keys = require("./keys.js");
const { duration, segment } = require("./values.js");

class Attempt {
  /** @type {Map<string, {bytes?: Buffer, version: number}>} */
  #reads = new Map();
  /** @type {Map<string, {bytes?: Buffer, ttl?: string}>} One with no bytes deletes. */
  #writes = new Map();
  #isOver = false;

  /** @param {string} key What it holds as this attempt sees it, unless that must be fetched. */
  known(key) {
    this.#admit(key);
    return this.#writes.get(key) ?? this.#reads.get(key);
  }

  /**
   * The first read counts, if several were made at once.
   * @param {string} key
   * @param {{bytes?: Buffer, version: number}} read
   */
  note(key, read) {
    if (!this.#reads.has(key)) this.#reads.set(key, read);
    return this.#reads.get(key) ?? read;
  }

  /**
   * @param {string} key
   * @param {Buffer} [bytes]
   * @param {import("./types.js").Expiry} options
   */
  write(key, bytes, { ttl } = {}) {
    this.#admit(key);
    this.#writes.set(key, { bytes, ttl: duration(ttl) });
  }

  /**
   * The request that checks the reads and makes the writes, if there are any.
   * @param {{withWrites: boolean}} options
   */
  end({ withWrites }) {
    this.#isOver = true;
    if (!withWrites) this.#writes.clear();
    const operations = [...new Set([...this.#reads.keys(), ...this.#writes.keys()])].map((key) => {
      const write = this.#writes.get(key);
      const op = write ? (write.bytes ? "set" : "delete") : "check";
      return { op, key, value: write?.bytes?.toString("base64"), ttl: write?.ttl, if_version: this.#reads.get(key)?.version };
    });
    return operations.length > 0 ? keys.post("/v1/transaction", { operations }) : undefined;
  }

  /** @param {string} key */
  #admit(key) {
    if (this.#isOver) throw new MeitnerError("The transaction is over", "transaction_over");
    segment(key);
  }
}

module.exports = { Attempt };
