// Installs the dependencies from the manifests alone, for a project that needs no more than that.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { readManifest } = require("../load/manifest.js");
const { INSTALL_SCRIPTS, chooseManager, configureToken, readText } = require("./managers.js");
const { mayStartWithDevelopment, pruneServer, removeUnused } = require("./trim.js");

/** The exit status for a project that must be built in one piece. */
const DECLINED = 11;
const INTERFACE = process.env.MEITNER_INTERFACE || "handler";
/** With any of these, an install reads more of the project. */
const OTHER_INPUTS = [".yarnrc.yml", "pnpm-workspace.yaml", ".pnpmfile.cjs", "binding.gyp"];
const LOCAL_VERSION = /"(file:|link:|portal:|patch:|workspace:|\.\.?\/|~\/|\/)|\.(tgz|tar\.gz|patch)"/;
const LOCAL_SETTING = /cafile|yarn-path|offline-mirror|modules-folder|script-shell|\.\//;
/** They look for the project's files above their own folder. */
const SEEKS_THE_PROJECT = /\b(prisma|app-root-path|app-root-dir)\b/;

function needsTheProject() {
  const { scripts = {}, workspaces, dependencies, optionalDependencies, ...rest } = readManifest(".");
  const versions = [dependencies, optionalDependencies, rest.devDependencies, rest.overrides, rest.resolutions, rest.pnpm];
  const locks = ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"].map(readText);
  return (
    INTERFACE === "static" ||
    workspaces ||
    Object.keys({ ...dependencies, ...optionalDependencies }).length === 0 ||
    ["build", ...INSTALL_SCRIPTS].some((name) => scripts?.[name]) ||
    OTHER_INPUTS.some((file) => fs.existsSync(file)) ||
    LOCAL_VERSION.test(JSON.stringify(versions)) ||
    LOCAL_SETTING.test(readText(".npmrc") + readText(".yarnrc")) ||
    SEEKS_THE_PROJECT.test([JSON.stringify(versions), ...locks].join()) ||
    // What its server needs is in its configuration.
    dependencies?.next
  );
}

if (needsTheProject()) process.exit(DECLINED);
const manager = chooseManager();
configureToken();
const withDevelopment = INTERFACE === "server" && mayStartWithDevelopment();
manager.install(withDevelopment);
if (withDevelopment) pruneServer(manager);
removeUnused();
if (!fs.existsSync("node_modules")) process.exit(DECLINED);
const result = String(process.env.DEPLOY_PKG);
fs.mkdirSync(result);
fs.renameSync("node_modules", path.join(result, "node_modules"));
