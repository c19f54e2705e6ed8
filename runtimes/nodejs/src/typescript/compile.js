// Turns one file of TypeScript or JSX into JavaScript, with esbuild. Types are not checked.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { warnOnce } = require("../errors.js");
const { requireBase } = require("../packages/index.js");
const { optionsFor } = require("./config.js");

/** The compiler is a process of its own, whose memory is given back once it has had nothing to do for this long. */
const IDLE_MS = 1000;
/** An `import()` of a package, which may be one that cannot be required. */
const IMPORTS_PACKAGE = /\bimport\(\s*["'](?!\.|meitner["'/])/;

/** @type {any} */
let esbuild;
/** @type {NodeJS.Timeout | undefined} */
let idle;

/** A syntax error, whose stack starts with its place as that of one from V8 does. */
class CompileError extends SyntaxError {
  /**
   * @param {string} file
   * @param {{text: string, location?: {line: number, column: number}}} message
   */
  constructor(file, { text, location }) {
    super(text);
    this.line = location?.line ?? 1;
    this.column = location?.column ?? 0;
    this.stack = `${file}:${this.line}\nSyntaxError: ${text}`;
  }
}

/**
 * @param {string} file
 * @param {string} source
 * @param {object} options
 * @returns {string}
 */
function transform(file, source, options) {
  esbuild ??= requireBase("esbuild");
  clearTimeout(idle);
  idle = setTimeout(() => esbuild.stop(), IDLE_MS).unref();
  try {
    return esbuild.transformSync(source, {
      target: `node${process.versions.node}`,
      platform: "node",
      logLevel: "silent",
      ...options,
    }).code;
  } catch (error) {
    const message = /** @type {any} */ (error).errors?.[0];
    throw message ? new CompileError(file, message) : error;
  }
}

/**
 * @param {string} file
 * @param {"cjs" | "esm"} format
 */
function compile(file, format) {
  const source = fs.readFileSync(file, "utf8");
  const options = optionsFor(path.dirname(file));
  if (options.emitDecoratorMetadata) {
    warnOnce("TypeScript that is run directly gets no emitDecoratorMetadata. For that, run what a build script makes of it.");
  }
  const { experimentalDecorators, useDefineForClassFields, target, verbatimModuleSyntax } = options;
  const { jsxFactory, jsxFragmentFactory, jsxImportSource } = options;
  const jsx = options.jsx === "react" ? "react" : "react-jsx";
  const language = { experimentalDecorators, useDefineForClassFields, target, verbatimModuleSyntax };
  return transform(file, source, {
    loader: /\.[jt]sx$/.test(file) ? path.extname(file).slice(1) : "ts",
    format,
    sourcemap: "inline",
    sourcefile: process.env.MEITNER_DEBUG_PORT ? require("../debug/paths.js").toDeveloperPath(file) : file,
    tsconfigRaw: { compilerOptions: { ...language, jsx, jsxFactory, jsxFragmentFactory, jsxImportSource } },
    ...(format === "cjs" && commonjsOptions(file, source)),
  });
}

/**
 * @param {string} file
 * @param {string} source
 */
function commonjsOptions(file, source) {
  const meta = { url: pathToFileURL(file).href, filename: file, dirname: path.dirname(file) };
  return {
    define: Object.fromEntries(Object.entries(meta).map(([name, value]) => [`import.meta.${name}`, JSON.stringify(value)])),
    // As a `require`, an `import()` of the project's own file gets the module that the other files have.
    supported: { "dynamic-import": IMPORTS_PACKAGE.test(source) },
  };
}

/**
 * @param {string} file
 * @param {"js" | "ts"} loader
 * @returns {CompileError | undefined}
 */
function syntaxErrorAs(file, loader) {
  try {
    transform(file, fs.readFileSync(file, "utf8"), { loader });
    return undefined;
  } catch (error) {
    if (error instanceof CompileError) return error;
    throw error;
  }
}

module.exports = { CompileError, compile, syntaxErrorAs };
