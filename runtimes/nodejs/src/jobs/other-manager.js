// Runs pnpm or Yarn, in the version that the project is for. It is fetched from the registry at its first use.
"use strict";

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { declaredManager, isBerry, readText } = require("./managers.js");
const { attempt, fail, run } = require("./run.js");

/** @type {Record<string, string>} The newest pnpm that keeps each older format of lock file. */
const PNPM_BY_LOCK = { 5: "7", 6: "8" };
const DEFAULT_PNPM = "10";
const PUBLIC_REGISTRIES = /https?:\/\/registry\.(yarnpkg\.com|npmjs\.org)\//g;
const REGISTRY = String(process.env.MEITNER_NPM_REGISTRY).replace(/\/*$/, "/");

/**
 * @param {string} name
 * @returns {string[]} Packages that have the program, the best first.
 */
function candidates(name) {
  const declared = declaredManager();
  const lockFormat = /^lockfileVersion: *['"]?(\d+)/m.exec(readText("pnpm-lock.yaml"))?.[1] ?? "";
  const [source, usual] =
    name === "pnpm" ? ["pnpm", PNPM_BY_LOCK[lockFormat] ?? DEFAULT_PNPM] : isBerry() ? ["@yarnpkg/cli-dist", "4"] : ["yarn", "1"];
  return [...(declared.name === name ? [declared.version] : []), usual].map((version) => `${source}@${version}`);
}

/**
 * @param {string} name
 * @returns {string} The program.
 */
function fetchManager(name) {
  const folder = path.join(os.homedir(), `.meitner-${name}`);
  const program = path.join(folder, "node_modules", ".bin", name);
  if (fs.existsSync(program)) return program;
  for (const source of candidates(name)) {
    console.error(`Using ${source}`);
    if (attempt("npm", "install", "--prefix", folder, "--loglevel=error", "--engine-strict", source)) return program;
  }
  return fail(`cannot fetch ${name} from the registry`);
}

/** In the user's own file, the operator's registry yields to one that the project names. */
function configureRegistry() {
  const file = path.join(os.homedir(), ".npmrc");
  if (!/^registry=/m.test(readText(file))) fs.appendFileSync(file, `\nregistry=${REGISTRY}\n`);
}

function configurePnpm() {
  const choosesBuilds = /BuiltDependencies|allowBuilds/.test(readText("package.json") + readText("pnpm-workspace.yaml"));
  const settings = {
    // The usual layout takes more links than a package may have.
    node_linker: "hoisted",
    confirm_modules_purge: "false",
    manage_package_manager_versions: "false",
    package_manager_strict: "false",
    pm_on_fail: "ignore",
    verify_deps_before_run: "false",
    update_notifier: "false",
    store_dir: path.join(os.homedir(), ".pnpm-store"),
    // Nobody is there to approve the scripts that compile native addons.
    ...(!choosesBuilds && { dangerously_allow_all_builds: "true" }),
  };
  // pnpm 11 changed the prefix.
  for (const [name, value] of Object.entries(settings)) {
    process.env[`npm_config_${name}`] = process.env[`pnpm_config_${name}`] = value;
  }
}

function configureYarn() {
  // A lock file of Yarn 1 has whole addresses, which it would fetch as they stand.
  const lock = readText("yarn.lock");
  const redirected = lock.replace(PUBLIC_REGISTRIES, REGISTRY);
  if (redirected !== lock) fs.writeFileSync("yarn.lock", redirected);
  process.env.SKIP_YARN_COREPACK_CHECK = "1";
}

function configureBerry() {
  // Plug'n'Play would need Yarn when the function runs.
  Object.assign(process.env, {
    YARN_NODE_LINKER: "node-modules",
    YARN_ENABLE_IMMUTABLE_INSTALLS: "0",
    YARN_ENABLE_TELEMETRY: "0",
  });
  const { hostname } = new URL(REGISTRY);
  const proxy = process.env.https_proxy ?? process.env.HTTPS_PROXY;
  const settings = { npmRegistryServer: REGISTRY.slice(0, -1), unsafeHttpWhitelist: [hostname], httpsProxy: proxy };
  fs.writeFileSync(path.join(os.homedir(), ".yarnrc.yml"), JSON.stringify(settings));
}

const [name, ...args] = process.argv.slice(2);
configureRegistry();
const program = fetchManager(name);
if (name === "pnpm") configurePnpm();
else if (isBerry()) configureBerry();
else configureYarn();
// Unlike npm, Yarn brings no node-gyp.
process.env.PATH += `:${process.env.MEITNER_PACKAGES}/lib/node_modules/npm/node_modules/@npmcli/run-script/lib/node-gyp-bin`;
process.env.npm_config_node_gyp ??= `${process.env.MEITNER_PACKAGES}/lib/node_modules/npm/node_modules/node-gyp/bin/node-gyp.js`;
run(program, ...args);
