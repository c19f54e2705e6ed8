// The default build: the source with its production dependencies.
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { missingMain } = require("../load/entrypoint.js");
const { readManifest } = require("./manifest.js");

/** The package's own scripts that `npm install` runs. */
const INSTALL_SCRIPTS = ["preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"];

/**
 * Ends the build if the program fails.
 * @param {string} program
 * @param {string[]} args
 */
function run(program, ...args) {
  const { error, status } = spawnSync(program, args, { stdio: "inherit" });
  if (error) console.error(`cannot run ${program}: ${error.message}`);
  if (status !== 0) process.exit(1);
}

/** Fission's way to a private registry. npm reads the token from the variable, so no file holds it. */
function configureToken() {
  const { NPM_REGISTRY, NPM_TOKEN } = process.env;
  if (!NPM_REGISTRY || !NPM_TOKEN) return;
  const registry = NPM_REGISTRY.replace(/^(https?:)?\/\/|\/+$/g, "");
  fs.appendFileSync(path.join(os.homedir(), ".npmrc"), `\n//${registry}/:_authToken=\${NPM_TOKEN}\n`);
}

/** Unlike `npm ci`, `npm install` also accepts a lock file that is missing or behind. */
function install() {
  const { scripts } = readManifest(".");
  const needsBuilding = () => scripts?.build && missingMain(process.cwd());
  if (needsBuilding() || INSTALL_SCRIPTS.some((name) => scripts?.[name])) {
    // Such a script may use development tools, a compiler for instance.
    run("npm", "install", "--include=dev");
    // An install script may have built it by now.
    if (needsBuilding()) run("npm", "run", "build");
    run("npm", "prune", "--omit=dev", "--ignore-scripts");
  } else {
    run("npm", "install", "--omit=dev");
  }
}

if (fs.existsSync("package.json")) {
  configureToken();
  install();
}
run("cp", "-RPpT", ".", String(process.env.DEPLOY_PKG));
