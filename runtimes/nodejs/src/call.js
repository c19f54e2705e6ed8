// One call on the wire: its two bodies, their credit, and its single final frame.
"use strict";

const { EMPTY, Kind, MAX_BODY_BYTES, MAX_HEAD_BYTES } = require("./channel.js");

const RESPONSE_CREDIT_BYTES = 256 * 1024;
/** Credit given ahead for a body that is wanted whole, so that the agent seldom waits. */
const READ_AHEAD_BYTES = 1024 * 1024;
/** By convention, the status of a call whose caller has left. Nobody receives it. */
const CALLER_LEFT = "499";

class Call {
  /** @type {Buffer[]} The request body that has arrived and has not been taken. */
  chunks = [];
  /** Whether all of the request body has arrived. */
  complete = false;
  /** Whether `REPLY` has been sent. */
  replied = false;
  /** Whether the final frame has been sent. */
  ended = false;
  /** Whether the caller has left. */
  cancelled = false;
  /** Set by code that may give up without an answer once the caller has left. */
  endsOnCancel = false;
  /** @type {(() => void) | undefined} Told when the caller leaves. */
  oncancel;
  /** @type {((error: unknown) => void) | undefined} Told of an error that nothing caught, in work that this call set going. */
  onerror;
  /** Whether the handler has a promise open that will answer the call. */
  promised = false;

  #channel;
  #calls;
  #id;
  #head = "";
  #credit = RESPONSE_CREDIT_BYTES;
  /** @type {{body: Uint8Array, last: boolean, done?: () => void} | undefined} The write in progress. */
  #pending;
  /** @type {((bytes: number) => void) | undefined} */
  #onbody;
  /** @type {(() => void)[]} */
  #onend = [];

  /**
   * @param {import("./channel.js").Channel} channel
   * @param {Map<number, Call>} calls The open calls; this one is among them until it ends.
   * @param {import("./channel.js").Frame} frame
   */
  constructor(channel, calls, { id, head, body, last }) {
    this.#channel = channel;
    this.#calls = calls.set(id, this);
    this.#id = id;
    const lines = head.split("\n");
    this.timeoutMs = Number(lines[0]);
    this.requestId = lines[1];
    this.method = lines[2];
    this.url = lines[3];
    /** Names and values in turn. */
    this.headers = lines.slice(4);
    this.receive(body, last);
    this.hasBody = !last || body.length > 0;
  }

  /** @param {string} name In lower case. */
  header(name) {
    for (let i = 0; i < this.headers.length; i += 2) {
      if (this.headers[i] === name) return this.headers[i + 1];
    }
    return undefined;
  }

  /**
   * @param {Buffer} body More of the request body.
   * @param {boolean} last
   */
  receive(body, last) {
    if (body.length > 0) this.chunks.push(body);
    this.complete = last;
    this.#onbody?.(body.length);
  }

  /** @param {() => void} done Called once `chunks` holds the whole request body. */
  collect(done) {
    if (this.complete) return done();
    this.#grant(READ_AHEAD_BYTES);
    this.#onbody = (bytes) => (this.complete ? done() : this.#grant(bytes));
  }

  /** @param {(bytes: Buffer) => void} done Called once, with what has arrived. That is empty only at the body's end. */
  read(done) {
    if (this.chunks.length === 0 && !this.complete) {
      this.#onbody = () => this.read(done);
      return;
    }
    this.#onbody = undefined;
    const bytes = Buffer.concat(this.chunks.splice(0));
    this.#grant(bytes.length);
    done(bytes);
  }

  /** @param {string} head The head of `REPLY`, which goes out with the first write. */
  setHead(head) {
    if (head.length > MAX_HEAD_BYTES) throw new RangeError(`The response's headers exceed ${MAX_HEAD_BYTES / 1024} KiB`);
    this.#head = head;
  }

  /**
   * Sends more of the response body as credit allows. One write at a time.
   * @param {Uint8Array} body
   * @param {boolean} last
   * @param {() => void} [done] Called when the body has been sent, or never will be.
   */
  write(body, last, done) {
    if (this.cancelled) this.#abandon();
    if (this.ended) return done?.();
    this.#pending = { body, last, done };
    this.#pump();
  }

  /** @param {number} bytes More credit for the response body. */
  credit(bytes) {
    this.#credit += bytes;
    this.#pump();
  }

  /** A handler that is just busy keeps its slot until it returns, so that its deadline still applies. */
  cancel() {
    this.cancelled = true;
    this.oncancel?.();
    if (this.replied || !this.complete || this.endsOnCancel) this.#abandon();
  }

  /**
   * Ends a call whose response cannot be completed.
   * @param {"crash" | "out_of_memory"} kind
   * @param {string} message
   */
  fail(kind, message) {
    if (this.ended) return;
    this.#channel.sendJson(Kind.FAIL, this.#id, { kind, message });
    this.#end();
  }

  /** @param {() => void} listener Called when the call has ended, in whatever way. */
  onEnd(listener) {
    if (this.ended) listener();
    else this.#onend.push(listener);
  }

  /** @param {number} bytes */
  #grant(bytes) {
    if (bytes > 0 && !this.complete && !this.ended) this.#channel.send(Kind.CREDIT, this.#id, String(bytes));
  }

  #pump() {
    while (this.#pending) {
      const { body, last, done } = this.#pending;
      const size = Math.min(body.length, this.#credit, MAX_BODY_BYTES);
      const whole = size === body.length;
      if (size > 0 || !this.replied || (whole && last)) this.#send(whole ? body : body.subarray(0, size), whole && last);
      if (whole) {
        this.#pending = undefined;
        if (last) this.#end();
        return done?.();
      }
      if (size === 0) return;
      this.#pending.body = body.subarray(size);
    }
  }

  /**
   * @param {Uint8Array} body
   * @param {boolean} last
   */
  #send(body, last) {
    if (this.replied) this.#channel.send(Kind.DATA, this.#id, "", body, last);
    else this.#channel.send(Kind.REPLY, this.#id, this.#head, body, last);
    this.replied = true;
    this.#credit -= body.length;
  }

  #abandon() {
    if (this.ended) return;
    this.#head = CALLER_LEFT;
    this.#send(EMPTY, true);
    this.#end();
  }

  #end() {
    const done = this.#pending?.done;
    this.#pending = undefined;
    this.ended = true;
    this.#calls.delete(this.#id);
    // A timer or a pooled connection that the call made keeps it alive, but need not keep all that it used.
    this.oncancel = this.onerror = undefined;
    for (const listener of this.#onend) listener();
    this.#onend.length = 0;
    done?.();
  }
}

module.exports = { Call };
