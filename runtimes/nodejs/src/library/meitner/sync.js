// The forms that block. While one waits, so do all the other calls of its instance.
"use strict";

const { makeApi } = require("./api.js");
const { exchangeInThread } = require("./blocking.js");
const { ConflictError, MeitnerError } = require("./errors.js");

const { state, call, publish } = makeApi({
  exchange: exchangeInThread,
  sleep: (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
  run(steps) {
    let step = steps.next();
    while (!step.done) {
      if (!(step.value instanceof Promise)) {
        step = steps.next(step.value);
        continue;
      }
      // What it goes on to do fails, since its transaction is over by then.
      step.value.catch(() => {});
      step = steps.throw(new TypeError('An async function needs the transaction of "meitner", not of "meitner/sync"'));
    }
    return step.value;
  },
});

module.exports = { ConflictError, MeitnerError, call, publish, state };
