// The socket of an upgraded request: a stream that is made of a call's two bodies.
"use strict";

const { Duplex } = require("node:stream");
const { EMPTY, MAX_HEAD_BYTES } = require("../channel.js");
const { socketLike } = require("./socket-like.js");

/** Its user writes the answer to the handshake as HTTP, and that becomes the head of `REPLY`. */
class RawConnection extends socketLike(Duplex) {
  #call;
  /** What has been written, until it holds a whole head. */
  #answer = EMPTY;

  /** @param {import("../call.js").Call} call */
  constructor(call) {
    super(call);
    this.#call = call;
    // After an orderly end, what has arrived is still to be read: it may hold the client's reason for closing.
    call.onEnd(() => (call.cancelled ? this.destroy() : call.receive(EMPTY, true)));
  }

  /** @this {RawConnection & Duplex} */
  _read() {
    this.#call.read((bytes) => this.push(bytes.length > 0 ? bytes : null));
  }

  /** @type {Duplex["_write"]} */
  _write(bytes, _, done) {
    if (this.#call.replied) return this.#call.write(bytes, false, done);
    const answer = (this.#answer = Buffer.concat([this.#answer, bytes]));
    const end = answer.indexOf("\r\n\r\n");
    if (end < 0) return done(answer.length > MAX_HEAD_BYTES ? new RangeError("The answer to the handshake has no end") : null);
    const [status, ...headers] = answer.toString("latin1", 0, end).split("\r\n");
    this.#call.setHead([status.split(" ")[1], ...headers.map((header) => header.replace(/:\s*/, "\n"))].join("\n"));
    this.#call.write(answer.subarray(end + 4), false, done);
  }

  /** @type {Duplex["_final"]} */
  _final(done) {
    if (this.#call.replied) this.#call.write(EMPTY, true, done);
    else this.destroy();
  }

  /** @type {Duplex["_destroy"]} */
  _destroy(error, done) {
    // A refusal is often written by hand, and the socket destroyed straight after it.
    const isRefusal = this.#call.replied && !/^\S+ 101/.test(this.#answer.toString("latin1", 0, 16));
    if (isRefusal) this.#call.write(EMPTY, true);
    else this.#call.fail("crash", "The function dropped its WebSocket.");
    done(error);
  }
}

module.exports = { RawConnection };
