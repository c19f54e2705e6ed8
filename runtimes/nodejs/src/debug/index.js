// Opens the inspector for `meitner dev --debug`.
"use strict";

const inspector = require("node:inspector");
const Module = require("node:module");
const net = require("node:net");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { load } = require("./hooks.js");
const { nameSource } = require("./paths.js");

const HOST = "127.0.0.1";
const RETRY_MS = 200;

/** @type {any} */
const commonjs = Module;

function startDebugging() {
  const { _compile: compile } = commonjs.prototype;
  commonjs.prototype._compile = function (
    /** @type {string} */ source,
    /** @type {string} */ file,
    /** @type {unknown[]} */ ...rest
  ) {
    return compile.call(this, nameSource(source, file), file, ...rest);
  };
  nameImports();
  openWhenFree(Number(process.env.MEITNER_DEBUG_PORT));
}

/** The hook that was added last runs first, so this is called again after one that does not pass a file on. */
function nameImports() {
  if (commonjs.registerHooks) commonjs.registerHooks({ load });
  else Module.register(pathToFileURL(path.join(__dirname, "hooks.js")));
}

/**
 * After an edit, the instance with the old code has the port until this one has taken over.
 * @param {number} port
 */
function openWhenFree(port) {
  // The inspector would log each failure, so a plain server tries first.
  const trial = net.createServer().unref();
  const retry = () => setTimeout(openWhenFree, RETRY_MS, port).unref();
  trial.on("error", retry);
  trial.listen({ port, host: HOST, exclusive: true }, () =>
    trial.close(() => {
      if (!inspector.url()) inspector.open(port, HOST);
      if (!inspector.url()) retry();
    }),
  );
}

module.exports = { nameImports, startDebugging };
