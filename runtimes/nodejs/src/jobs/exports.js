// Whether a file may have an export, judged without running it. In doubt the answer is yes.
"use strict";

const vm = require("node:vm");

/** Exports that come from elsewhere: a spread, a computed name, `exports` as an argument, or a value that is no literal. */
const OPAQUE =
  /\.\.\.|\bexports\s*[[,)]|(\bmodule\.exports\s*=|\bexport\s+default\b)(?!\s*(\{|\(|async\b|function\b))|\bdefault\s*[,}]/;

/** @param {string} source */
function wordsOf(source) {
  return new Set(source.match(/[$\p{ID_Continue}]+/gu));
}

/**
 * @param {vm.SourceTextModule} esm
 * @param {string} source
 * @param {string | undefined} name None for the default export.
 */
async function moduleMayExport(esm, source, name) {
  const words = wordsOf(source);
  // A module tells its exports once it is linked. This stands in for all that it imports, and has any name that it may ask for.
  const anything = new vm.SyntheticModule([...new Set([...words, "default", name || "default"])], () => {});
  try {
    await esm.link(() => anything);
  } catch {
    return true;
  }
  const names = Reflect.ownKeys(esm.namespace);
  if (!name) return names.includes("default");
  // It may also be a property of the default export.
  return names.includes(name) || (names.includes("default") && (words.has(name) || OPAQUE.test(source)));
}

/**
 * CommonJS makes its exports as it runs, so only the plain cases can be told.
 * @param {string} source
 * @param {string | undefined} name None for `module.exports` itself.
 */
function commonjsMayExport(source, name) {
  if (name) return wordsOf(source).has(name) || OPAQUE.test(source);
  // Any use of `module`, but for giving it an object or adding to the one that it has.
  return /\bmodule\b(?!\.exports\s*(=\s*\{|\.))/.test(source);
}

module.exports = { commonjsMayExport, moduleMayExport };
