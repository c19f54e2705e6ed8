// Runs the steps of a build.
"use strict";

const { spawnSync } = require("node:child_process");

/**
 * @param {string} program
 * @param {string[]} args
 * @returns {boolean} Whether it succeeded.
 */
function attempt(program, ...args) {
  const { error, signal, status } = spawnSync(program, args, { stdio: "inherit" });
  if (error) console.error(`cannot run ${program}: ${error.message}`);
  if (signal) console.error(`${program} was ended by ${signal}`);
  return status === 0;
}

/**
 * Ends the build if the program fails.
 * @param {string} program
 * @param {string[]} args
 */
function run(program, ...args) {
  if (!attempt(program, ...args)) process.exit(1);
}

/**
 * @param {string} reason
 * @returns {never}
 */
function fail(reason) {
  console.error(reason);
  process.exit(1);
}

module.exports = { attempt, fail, run };
