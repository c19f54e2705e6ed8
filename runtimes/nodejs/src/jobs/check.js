// Says what is wrong with a package's files and its entrypoint, and runs none of them.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");
const { LoadError, describe } = require("../load/describe.js");
const { findFile } = require("../load/entrypoint.js");
const { COMMONJS_SCOPE, EXTENSIONS, isModule, isTypeScript } = require("../load/format.js");
const { compile } = require("../typescript/compile.js");
const { isDisguised } = require("../typescript/index.js");
const { commonjsMayExport, moduleMayExport } = require("./exports.js");
const { declaredType } = require("../load/manifest.js");

const ROOT = process.cwd();

/**
 * Throws a syntax error, if there is one.
 * @param {string} file
 * @param {string} source
 * @returns {vm.SourceTextModule | undefined} Nothing for CommonJS.
 */
function parse(file, source) {
  const type = file.endsWith(".js") ? declaredType(path.dirname(file), ROOT) : undefined;
  if (type ? type === "module" : isModule(file, source)) return new vm.SourceTextModule(source, { identifier: file });
  vm.compileFunction(source, COMMONJS_SCOPE, { filename: file });
  return undefined;
}

/** @param {string} file */
function read(file) {
  if (!fs.existsSync(file)) throw new LoadError("no such file");
  return fs.readFileSync(file, "utf8");
}

/**
 * Throws a syntax error, if there is one.
 * @param {string} file
 * @returns {{source: string, esm: vm.SourceTextModule | undefined}} The source is JavaScript.
 */
function parseEither(file) {
  const source = read(file);
  try {
    if (!isTypeScript(file)) return { source, esm: parse(file, source) };
  } catch (error) {
    // A single file is called main.js whatever its language.
    if (fs.readdirSync(ROOT).length > 1 || !isDisguised(file)) throw error;
  }
  const compiled = compile(file, file.endsWith(".cts") ? "cjs" : "esm");
  return { source: compiled, esm: file.endsWith(".cts") ? undefined : new vm.SourceTextModule(compiled, { identifier: file }) };
}

/** @param {string} name */
function checkFile(name) {
  const file = path.resolve(name);
  try {
    const source = read(file);
    if (EXTENSIONS.includes(path.extname(file)) || (isTypeScript(file) && !/\.d\.[cm]?ts$/.test(file))) parseEither(file);
    // Other .json files, such as tsconfig.json, may have comments.
    if (path.basename(file) === "package.json") parseJson(file, source);
    return null;
  } catch (error) {
    return describe(error, ROOT, file);
  }
}

/**
 * @param {string} file
 * @param {string} source
 */
function parseJson(file, source) {
  try {
    JSON.parse(source);
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    const position = /at position (\d+)/.exec(message)?.[1];
    const stack = position ? `${file}:${source.slice(0, Number(position)).split("\n").length}` : "";
    throw Object.assign(new LoadError(message), { stack });
  }
}

/** @param {string} entrypoint */
async function checkEntrypoint(entrypoint) {
  const [fileName, name] = entrypoint.split(".");
  let file;
  try {
    file = findFile(ROOT, fileName);
    const { source, esm } = parseEither(file);
    if (esm ? await moduleMayExport(esm, source, name) : commonjsMayExport(source, name)) return null;
    throw new LoadError(name ? `the export "${name}" is missing` : "the default export is missing or not a function");
  } catch (error) {
    return file ? describe(error, ROOT, file) : /** @type {Error} */ (error).message;
  }
}

async function main() {
  /** @type {{files: string[], entrypoint?: string | null}} */
  const { files, entrypoint } = JSON.parse(fs.readFileSync(0, "utf8"));
  const verdict = {
    files: Object.fromEntries(files.map((name) => [name, checkFile(name)])),
    entrypoint: entrypoint == null ? null : await checkEntrypoint(entrypoint),
  };
  console.log(JSON.stringify(verdict));
}

main();
