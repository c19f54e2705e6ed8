// Maps between the code's place in the cell and its place on the developer's machine.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");

const ROOT = process.cwd();
const SOURCE = process.env.MEITNER_DEBUG_SOURCE || ROOT;
/** A single file is main.js in the cell, whatever its name was. */
const PLACE = /\.[cm]?[jt]sx?$/.test(SOURCE) && !fs.existsSync("package.json") ? path.join(ROOT, "main.js") : ROOT;

/** @param {string} file */
function isOwn(file) {
  return (file === PLACE || file.startsWith(`${PLACE}/`)) && !file.includes("/node_modules/");
}

/** @param {string} file */
function toDeveloperPath(file) {
  return isOwn(file) ? SOURCE + file.slice(PLACE.length) : file;
}

/** @param {string} text A stack trace. */
function toCellPaths(text) {
  return text.replaceAll(pathToFileURL(SOURCE).href, PLACE).replaceAll(SOURCE, PLACE);
}

/**
 * A debugger knows a script by the name in this comment, and so finds it by the developer's path.
 * @param {string} source
 * @param {string} file
 */
function nameSource(source, file) {
  return isOwn(file) ? `${source}\n//# sourceURL=${pathToFileURL(toDeveloperPath(file)).href}\n` : source;
}

module.exports = { isOwn, nameSource, toCellPaths, toDeveloperPath };
