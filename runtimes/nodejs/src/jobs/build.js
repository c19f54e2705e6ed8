// The default build: the source with its production dependencies and what its build script makes, or else just a static site.
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { findFile, missingMain } = require("../load/entrypoint.js");
const { readManifest } = require("../load/manifest.js");
const { INSTALL_SCRIPTS, chooseManager, configureToken } = require("./managers.js");
const { run } = require("./run.js");
const { findSite } = require("./site.js");
const { mayStartWithDevelopment, pruneServer, removeUnused } = require("./trim.js");

const INTERFACE = process.env.MEITNER_INTERFACE || "handler";
const ENTRYPOINT = process.env.MEITNER_ENTRYPOINT ?? "";
const RESULT = String(process.env.DEPLOY_PKG);

/** @param {Record<string, any>} manifest */
function configureFrameworks({ dependencies, devDependencies }) {
  for (const name of ["NEXT", "NUXT", "ASTRO"]) process.env[`${name}_TELEMETRY_DISABLED`] ??= "1";
  // SvelteKit's starter builds only for a platform that it knows. For this one it makes a plain Node.js server.
  if (INTERFACE === "server" && "@sveltejs/adapter-auto" in { ...dependencies, ...devDependencies })
    process.env.GCP_BUILDPACKS ??= "1";
}

function lacksEntryFile() {
  try {
    findFile(process.cwd(), ENTRYPOINT.split(".")[0]);
    return missingMain(process.cwd());
  } catch {
    return true;
  }
}

/** Above the project, compilers and bundlers find `meitner` after the project's own packages, and it is no part of the result. */
function offerLibrary() {
  fs.cpSync(path.join(__dirname, "../library"), "../node_modules", { recursive: true });
}

/** The time by the clock that stamps files, which lags behind `Date.now()`. */
function fileTime() {
  const marker = path.join(os.tmpdir(), "build-started");
  fs.writeFileSync(marker, "");
  return fs.statSync(marker).ctimeMs;
}

/** @returns {number | undefined} When the build script began, if it was run. */
function build() {
  const manifest = readManifest(".");
  const { scripts } = manifest;
  const manager = chooseManager();
  configureToken();
  configureFrameworks(manifest);
  const needsBuilding = () => scripts?.build && (INTERFACE !== "handler" || lacksEntryFile());
  // Scripts may use development tools, a compiler for instance.
  const runsScripts = needsBuilding() || INSTALL_SCRIPTS.some((name) => scripts?.[name]);
  const withDevelopment = runsScripts || (INTERFACE === "server" && mayStartWithDevelopment());
  if (runsScripts) offerLibrary();
  manager.install(withDevelopment);
  // An install script may have built a handler by now.
  const builtSince = needsBuilding() ? fileTime() : undefined;
  if (builtSince) run(manager.name, "run", "build");
  if (INTERFACE === "static" && builtSince) return builtSince;
  if (withDevelopment && INTERFACE === "server") pruneServer(manager);
  else if (withDevelopment) manager.prune();
  if (INTERFACE !== "handler") removeUnused();
  return builtSince;
}

const builtSince = fs.existsSync("package.json") ? build() : undefined;
if (INTERFACE === "static") {
  // Links are followed, because what they lead to is left behind.
  run("cp", "-RLpT", "--", findSite(ENTRYPOINT, builtSince), RESULT);
} else if (spawnSync("cp", ["-RPplT", ".", RESULT]).status !== 0) {
  // Hard links take neither time nor room, but not every file system has them.
  run("cp", "-RPpT", "--remove-destination", ".", RESULT);
}
