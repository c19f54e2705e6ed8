// Spares a cold start most of the work of loading libraries, and runs none of their code early.
// An instance reports what it has loaded. A spare then resolves and compiles the same, and loads Node.js's own modules.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const vm = require("node:vm");
const { COMMONJS_SCOPE } = require("./format.js");

/** Fewer files take too little time to be worth the memory of a process. */
const WORTH_REPORTING = 10;
/** Loading these changes the process, or prints a warning. */
const NOT_AHEAD = /^(_|domain|cluster|punycode|sys|wasi|inspector|repl|test|sqlite|trace_events)/;
const KEY = "meitner.compiled";
/** Node.js compiles this in place of the file, and so gives the file its usual `require`. */
const STAND_IN = `return module[Symbol.for("${KEY}")].apply(this, arguments)`;

/** @type {any} */
const commonjs = Module;
/** @type {[parent: string, specifier: string, file: string][]} What has been resolved since the last report. */
const resolved = [];
/** @type {Map<string, {source: string, run: Function}>} */
const compiled = new Map();
let isNoting = false;

/** Begins to keep track of a function that is a folder. */
function begin() {
  const cache = process.env.MEITNER_CACHE;
  if (!cache || process.env.MEITNER_WARM === "off" || process.env.MEITNER_DEBUG_PORT) return;
  isNoting = true;
  commonjs.enableCompileCache?.(cache);
}

/**
 * @param {string | undefined} parent
 * @param {string} specifier
 * @param {string} file
 */
function noteResolved(parent, specifier, file) {
  if (isNoting && parent && resolved.length < 20_000) resolved.push([parent, specifier, file]);
}

/** One to a line: a module of Node.js's, or a file and what it requires. Empty if there is little to gain. */
function report() {
  // The instance is killed, and so would never write it.
  commonjs.flushCompileCache?.();
  const folder = `${process.env.MEITNER_LAYER ?? process.cwd()}/`;
  const libraries = resolved.splice(0).filter(([, , file]) => file.startsWith(folder));
  if (libraries.length < WORTH_REPORTING) return "";
  const loaded = new Set(Reflect.get(process, "moduleLoadList"));
  const builtIn = Module.builtinModules.filter((name) => loaded.has(`NativeModule ${name}`));
  const lines = libraries.map(([parent, specifier, file]) =>
    parent.startsWith(folder) ? `${parent}\t${specifier}`.replace(folder, "") : `.\t${file}`,
  );
  return [...builtIn, ...lines, ""].join("\n");
}

/**
 * @param {string} lines Of reports.
 * @param {string} folder The layer, or else the function's own.
 */
function prepare(lines, folder) {
  for (const line of lines.split("\n")) {
    const [parent, specifier] = line.split("\t");
    try {
      if (specifier) compile(Module.createRequire(`${folder}/${parent}`).resolve(specifier));
      else if (Module.isBuiltin(line) && !NOT_AHEAD.test(line)) require(`node:${line}`);
    } catch {
      // The function meets the same error, if it goes that way.
    }
  }
  const compileAndRun = commonjs.prototype._compile;
  commonjs.prototype._compile = function (
    /** @type {string} */ source,
    /** @type {string} */ file,
    /** @type {unknown[]} */ ...rest
  ) {
    const ready = compiled.get(file);
    compiled.delete(file);
    // A loader of the function's may have changed the source.
    if (ready?.source !== source || rest[0] === "module") return compileAndRun.call(this, source, file, ...rest);
    Object.defineProperty(this, Symbol.for(KEY), { value: ready.run });
    return compileAndRun.call(this, STAND_IN, file, ...rest);
  };
}

/** @param {string} file */
function compile(file) {
  if (!/\.c?js$/.test(file) || compiled.has(file)) return;
  const source = fs.readFileSync(file, "utf8");
  // Only what Node.js's own loader has compiled can call `import()`.
  if (/\bimport\s*(\/\*|\()/.test(source)) return;
  compiled.set(file, { source, run: vm.compileFunction(source, COMMONJS_SCOPE, { filename: file }) });
}

module.exports = { begin, noteResolved, prepare, report };
