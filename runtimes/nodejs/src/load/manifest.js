// Reads package.json files, which may be broken.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

/**
 * Empty if it cannot be read: npm, or the check of that file, says why.
 * @param {string} folder
 * @returns {Record<string, any>}
 */
function readManifest(folder) {
  try {
    return JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8").trimStart()) ?? {};
  } catch {
    return {};
  }
}

/**
 * The `type` of the nearest package.json, looking no higher than `root`.
 * @param {string} folder
 * @param {string} root
 * @returns {string | undefined}
 */
function declaredType(folder, root) {
  if (fs.existsSync(path.join(folder, "package.json"))) return readManifest(folder).type;
  return folder.startsWith(`${root}/`) ? declaredType(path.dirname(folder), root) : undefined;
}

module.exports = { declaredType, readManifest };
