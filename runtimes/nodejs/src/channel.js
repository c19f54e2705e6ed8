// Frames to and from the agent, as laid out in docs/runtime-protocol.md.
"use strict";

// Taken now, because a function may replace the global.
const { setImmediate } = require("node:timers");

const Kind = {
  CALL: 1,
  REPLY: 2,
  DATA: 3,
  CREDIT: 4,
  CANCEL: 5,
  FAIL: 6,
  HELLO: 7,
  LOAD: 8,
  LOADED: 9,
  RETIRE: 12,
  WAITING: 14,
  WARM: 15,
  IMPORTS: 16,
};
const LAST = 1;
const HEADER_BYTES = 14;
const MAX_HEAD_BYTES = 128 * 1024;
const MAX_BODY_BYTES = 256 * 1024;
/** @type {Buffer} */
const EMPTY = Buffer.alloc(0);

/** @typedef {{kind: number, last: boolean, id: number, head: string, body: Buffer}} Frame The head is Latin-1. */

class Channel {
  /** @type {(frame: Frame) => void} */
  onframe = () => {};

  #write;
  /** @type {Buffer[]} */
  #outgoing = [];
  /** @type {Buffer[]} The start of a frame that has not arrived whole. */
  #partial = [];
  #missingBytes = 0;

  /** @param {(bytes: Buffer) => void} write */
  constructor(write) {
    this.#write = write;
  }

  /** @param {Buffer} bytes The next bytes from the agent, cut anywhere. */
  receive(bytes) {
    if (this.#partial.length > 0) {
      this.#partial.push(bytes);
      this.#missingBytes -= bytes.length;
      if (this.#missingBytes > 0) return;
      bytes = Buffer.concat(this.#partial.splice(0));
    }
    for (let start = 0; start < bytes.length;) {
      const headStart = start + HEADER_BYTES;
      if (headStart > bytes.length) return this.#keep(bytes, start, headStart);
      const bodyStart = headStart + bytes.readUInt32LE(start + 6);
      const end = bodyStart + bytes.readUInt32LE(start + 10);
      if (end > bytes.length) return this.#keep(bytes, start, end);
      this.onframe({
        kind: bytes[start],
        last: (bytes[start + 1] & LAST) !== 0,
        id: bytes.readUInt32LE(start + 2),
        head: bytes.toString("latin1", headStart, bodyStart),
        body: end > bodyStart ? bytes.subarray(bodyStart, end) : EMPTY,
      });
      start = end;
    }
  }

  /**
   * Queues a frame, with a copy of the body. One turn of the event loop makes one write, however many calls it answered.
   * @param {number} kind
   * @param {number} id
   * @param {string} head
   * @param {Uint8Array} body
   */
  send(kind, id, head, body = EMPTY, last = false) {
    const frame = Buffer.allocUnsafe(HEADER_BYTES + head.length + body.length);
    frame[0] = kind;
    frame[1] = last ? LAST : 0;
    frame.writeUInt32LE(id, 2);
    frame.writeUInt32LE(head.length, 6);
    frame.writeUInt32LE(body.length, 10);
    frame.write(head, HEADER_BYTES, "latin1");
    frame.set(body, HEADER_BYTES + head.length);
    if (this.#outgoing.push(frame) === 1) setImmediate(this.flush);
  }

  /**
   * @param {number} kind
   * @param {number} id
   * @param {unknown} head
   */
  sendJson(kind, id, head) {
    this.send(kind, id, Buffer.from(JSON.stringify(head)).toString("latin1"));
  }

  /** Writes the queued frames now. */
  flush = () => {
    const frames = this.#outgoing.splice(0);
    if (frames.length > 0) this.#write(frames.length === 1 ? frames[0] : Buffer.concat(frames));
  };

  /**
   * Keeps the bytes from `start` on, until enough have come to reach `end`.
   * @param {Buffer} bytes
   * @param {number} start
   * @param {number} end
   */
  #keep(bytes, start, end) {
    this.#partial.push(bytes.subarray(start));
    this.#missingBytes = end - bytes.length;
  }
}

module.exports = { Channel, EMPTY, Kind, MAX_BODY_BYTES, MAX_HEAD_BYTES };
