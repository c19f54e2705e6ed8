// A function's state, calls to its siblings, and topics, with promises. `meitner/sync` has the forms that block.
"use strict";

const { makeApi } = require("./api.js");
const { ConflictError, MeitnerError } = require("./errors.js");
const { exchange } = require("./exchange.js");

const { state, call, publish } = makeApi({
  exchange,
  sleep: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
  async run(steps) {
    let step = steps.next();
    while (!step.done) {
      step = await Promise.resolve(step.value).then(
        (value) => steps.next(value),
        (error) => steps.throw(error),
      );
    }
    return step.value;
  },
});

module.exports = { ConflictError, MeitnerError, call, publish, state };
