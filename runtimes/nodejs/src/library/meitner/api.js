// The operations, written once as generators. Each `yield` is an `await` in one form, and nothing in the other.
"use strict";

const { Attempt } = require("./attempt.js");
const calls = require("./calls.js");
const { ConflictError, MeitnerError } = require("./errors.js");
const keys = require("./keys.js");
const { Response, accepted } = require("./response.js");
const { binary, integer, toJson } = require("./values.js");

/**
 * @template T
 * @typedef {Generator<unknown, T, any>} Steps
 */

/**
 * How a form waits.
 * @typedef {object} Form
 * @property {(door: import("./exchange.js").Door, request: import("./exchange.js").Request) => unknown} exchange
 * @property {(ms: number) => unknown} sleep
 * @property {(steps: Steps<unknown>) => any} run
 */

const ATTEMPTS = 30;
const FIRST_PAUSE_MS = 2;
const LONGEST_PAUSE_MS = 250;
const CONFLICT = 412;

/** A spare has no variables yet, so they are read at each use. */
function door() {
  const { MEITNER_LOCAL_URL: url, MEITNER_LOCAL_TOKEN: token } = process.env;
  if (url && token) return { url, token };
  const message = "meitner works only in a running function, not in a build or elsewhere";
  throw new MeitnerError(`${message}: MEITNER_LOCAL_URL or MEITNER_LOCAL_TOKEN is not set`, "not_in_function");
}

/**
 * @param {Form} form
 * @returns {{state: import("./types.js").State<boolean>, call: import("./types.js").Call<boolean>, publish: import("./types.js").Publish<boolean>}}
 */
function makeApi({ exchange, sleep, run }) {
  /**
   * @template {unknown[]} A
   * @param {(...values: A) => Steps<unknown>} steps
   * @returns {(...values: A) => any}
   */
  function operation(steps) {
    return (...values) => run(steps(...values));
  }

  /**
   * @param {import("./exchange.js").Request} request
   * @returns {Steps<Response>}
   */
  function* send(request) {
    return new Response(yield exchange(door(), request));
  }

  /**
   * @param {Attempt} attempt
   * @returns {import("./types.js").Transaction<boolean>}
   */
  function transactionOf(attempt) {
    /** @param {string} key */
    function* read(key) {
      return (attempt.known(key) ?? attempt.note(key, keys.stored(yield* send(keys.get(key))))).bytes;
    }
    return {
      get: operation(function* (/** @type {string} */ key, /** @type {unknown} */ fallback = undefined) {
        return keys.decode(key, yield* read(key), fallback);
      }),
      getBytes: operation(function* (key) {
        const bytes = yield* read(key);
        return bytes && binary(bytes);
      }),
      set: (key, value, options) => attempt.write(key, toJson(value), options),
      setBytes: (key, value, options) => attempt.write(key, binary(value), options),
      delete: (key) => attempt.write(key),
    };
  }

  /**
   * @param {(tx: import("./types.js").Transaction<boolean>) => unknown} work
   * @returns {Steps<unknown>}
   */
  function* transaction(work) {
    for (let number = 0; number < ATTEMPTS; number++) {
      if (number > 0) yield sleep(Math.random() * Math.min(FIRST_PAUSE_MS * 2 ** (number - 1), LONGEST_PAUSE_MS));
      const attempt = new Attempt();
      let result;
      try {
        result = yield work(transactionOf(attempt));
      } catch (error) {
        // Values that never held at the same time may be the cause.
        const check = attempt.end({ withWrites: false });
        if (check && (yield* send(check)).status === CONFLICT) continue;
        throw error;
      }
      const commit = attempt.end({ withWrites: true });
      const response = commit && (yield* send(commit));
      if (response?.status === CONFLICT) continue;
      if (response) accepted(response);
      return result;
    }
    throw new ConflictError(`The transaction met a conflict in each of ${ATTEMPTS} attempts`, "version_conflict", CONFLICT);
  }

  return {
    state: {
      get: operation(function* (/** @type {string} */ key, /** @type {unknown} */ fallback = undefined) {
        return keys.decode(key, keys.content(yield* send(keys.get(key))), fallback);
      }),
      getBytes: operation(function* (key) {
        return keys.content(yield* send(keys.get(key)));
      }),
      entry: operation(function* (key) {
        const { bytes, version } = keys.stored(yield* send(keys.get(key)));
        return { value: keys.decode(key, bytes), version };
      }),
      set: operation(function* (key, value, options) {
        return keys.version(yield* send(keys.put(key, toJson(value), options)));
      }),
      setBytes: operation(function* (key, value, options) {
        return keys.version(yield* send(keys.put(key, binary(value), options)));
      }),
      compareAndSet: operation(function* (key, version, value, options) {
        const response = yield* send(keys.put(key, toJson(value), { ...options, ifVersion: integer(version, "A version") }));
        return response.status !== CONFLICT && accepted(response).ok;
      }),
      delete: operation(function* (key, options) {
        accepted(yield* send(keys.remove(key, options)));
      }),
      increment: operation(function* (key, by, options) {
        return Number(accepted(yield* send(keys.increment(key, by, options))).text);
      }),
      list: operation(function* (prefix = "", { limit } = {}) {
        const wanted = limit == null ? Infinity : integer(limit, "The limit");
        if (wanted < 0) throw new RangeError("The limit cannot be negative");
        /** @type {string[]} */
        const found = [];
        /** @type {string | undefined} */
        let cursor;
        while (found.length < wanted) {
          const page = accepted(yield* send(keys.page(prefix, wanted - found.length, cursor))).json();
          found.push(...page.keys);
          if (!(cursor = page.cursor)) break;
        }
        return found;
      }),
      transaction: operation(transaction),
    },
    call: operation(function* (name, options) {
      return accepted(yield* send(calls.call(name, options)));
    }),
    publish: operation(function* (topic, content) {
      return accepted(yield* send(calls.publish(topic, content))).json();
    }),
  };
}

module.exports = { makeApi };
