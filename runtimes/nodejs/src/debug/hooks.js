// A hook for `import` that gives the function's ES modules the developer's paths.
"use strict";

const { fileURLToPath } = require("node:url");
const { isOwn, nameSource } = require("./paths.js");

/**
 * @param {string} url
 * @param {unknown} context
 * @param {(url: string, context: any) => any} next It returns a promise where hooks have a thread of their own.
 */
function load(url, context, next) {
  const loaded = next(url, context);
  if (!url.startsWith("file:") || !isOwn(fileURLToPath(url))) return loaded;
  /** @param {any} result */
  const name = (result) =>
    result.format === "module"
      ? { ...result, source: nameSource(Buffer.from(result.source).toString(), fileURLToPath(url)) }
      : result;
  return loaded instanceof Promise ? loaded.then(name) : name(loaded);
}

module.exports = { load };
