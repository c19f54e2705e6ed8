// Which package manager a project uses, and how each one installs and prunes.
"use strict";

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { readManifest } = require("../load/manifest.js");
const { attempt, run } = require("./run.js");

/**
 * @typedef {object} Manager
 * @property {string} name
 * @property {(withDevelopment: boolean) => void} install Accepts a lock file that is missing or behind.
 * @property {() => void} prune Removes the development dependencies.
 */

/** The package's own scripts that an install runs. */
const INSTALL_SCRIPTS = ["preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"];

/** The first of these that a project has chooses its manager, unless package.json names one. */
const LOCK_FILES = Object.entries({
  "npm-shrinkwrap.json": "npm",
  "package-lock.json": "npm",
  "pnpm-lock.yaml": "pnpm",
  "yarn.lock": "yarn",
  "bun.lock": "bun",
  "bun.lockb": "bun",
});

/** @param {string} file */
function readText(file) {
  return fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "";
}

/** The name and version in `packageManager`, which may end with a hash. */
function declaredManager() {
  const [, name, version] = /^(\w+)@(\d[\w.-]*)/.exec(readManifest(".").packageManager) ?? [];
  return { name, version };
}

/** Whether the project is for Yarn 2 or later, which is another program than Yarn 1. */
function isBerry() {
  const { name, version } = declaredManager();
  return name === "yarn" ? parseInt(version) > 1 : /^__metadata:/m.test(readText("yarn.lock"));
}

/** @type {Manager} */
const npm = {
  name: "npm",
  install(withDevelopment) {
    const args = ["install", withDevelopment ? "--include=dev" : "--omit=dev"];
    if (attempt("npm", ...args)) return;
    const logs = path.join(os.homedir(), ".npm", "_logs");
    if (!fs.existsSync(logs) || !fs.readdirSync(logs).some((name) => name.endsWith("eresolve-report.txt"))) process.exit(1);
    console.log("Peer dependencies conflict. Trying again with --legacy-peer-deps.");
    process.env.npm_config_legacy_peer_deps = "true";
    run("npm", ...args);
  },
  prune: () => run("npm", "prune", "--omit=dev", "--ignore-scripts"),
};

/** @type {Manager} */
const pnpm = {
  name: "pnpm",
  install: (withDevelopment) => run("pnpm", "install", "--no-frozen-lockfile", ...(withDevelopment ? [] : ["--prod"])),
  prune() {
    // `pnpm prune` knows nothing of workspaces, and would remove what their packages need.
    if (!/^packages:/m.test(readText("pnpm-workspace.yaml"))) run("pnpm", "prune", "--prod", "--ignore-scripts");
  },
};

/** @type {Manager} */
const yarn = {
  name: "yarn",
  install: (withDevelopment) =>
    run("yarn", "install", "--non-interactive", "--ignore-engines", `--production=${!withDevelopment}`),
  prune: () =>
    run("yarn", "install", "--non-interactive", "--ignore-engines", "--production", "--ignore-scripts", "--prefer-offline"),
};

/** @type {Manager} */
const berry = {
  name: "yarn",
  install(withDevelopment) {
    run("yarn", "install");
    if (!withDevelopment) berry.prune();
  },
  prune() {
    // Before Yarn 4 this command is a plugin.
    if (!attempt("yarn", "workspaces", "focus", "--all", "--production")) console.log("The development dependencies are kept.");
  },
};

/** Says in the log which lock files count for nothing. */
function chooseManager() {
  const present = LOCK_FILES.filter(([file]) => fs.existsSync(file));
  const names = [declaredManager().name, ...present.map(([, name]) => name)];
  const manager =
    names.map((name) => [npm, pnpm, isBerry() ? berry : yarn].find((known) => known.name === name)).find(Boolean) ?? npm;
  for (const [file, name] of present) {
    if (name !== manager.name) console.log(`${file} is ignored: the dependencies are installed with ${manager.name}.`);
  }
  return manager;
}

/** Fission's way to a private registry. npm reads the token from the variable, so no file holds it. */
function configureToken() {
  const { NPM_REGISTRY, NPM_TOKEN } = process.env;
  if (!NPM_REGISTRY || !NPM_TOKEN) return;
  const registry = NPM_REGISTRY.replace(/^(https?:)?\/\/|\/+$/g, "");
  fs.appendFileSync(path.join(os.homedir(), ".npmrc"), `\n//${registry}/:_authToken=\${NPM_TOKEN}\n`);
}

module.exports = { INSTALL_SCRIPTS, chooseManager, configureToken, declaredManager, isBerry, readText };
