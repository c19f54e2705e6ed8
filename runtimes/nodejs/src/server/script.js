// Prints the shell commands that `npm start` and its like come to, so that a server needs no package manager's process.
// Its arguments are the manager's name and its arguments. It exits 1 if only the real manager will do.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { readManifest } = require("../load/manifest.js");

/** Commands of pnpm and Yarn themselves that a script may also be named. */
const BUILT_IN = ["install", "add", "remove", "pack", "publish", "version", "prune", "rebuild", "deploy", "setup", "config"];
const SHELL = path.join(__dirname, "shell.sh");
const ROOT = process.cwd();

/** @param {unknown} text */
function quote(text) {
  return `'${String(text).replaceAll("'", "'\\''")}'`;
}

/** @param {Record<string, unknown>} variables */
function exporting(variables) {
  const settable = Object.entries(variables).filter(([name, value]) => /^\w+$/.test(name) && value != null);
  return `export ${settable.map(([name, value]) => `${name}=${quote(value)}`).join(" ")}`;
}

/**
 * @param {string} prefix
 * @param {unknown} value
 * @returns {[string, unknown][]}
 */
function flatten(prefix, value) {
  if (typeof value !== "object" || value === null) return [[prefix, value]];
  return Object.entries(value).flatMap(([key, inner]) => flatten(`${prefix}_${key}`, inner));
}

/**
 * What a package manager sets for every script.
 * @param {string} manager
 * @param {Record<string, any>} manifest
 */
function environment(manager, { name, version, config, engines }) {
  return exporting({
    ...Object.fromEntries(flatten("npm_package", { name, version, config, engines })),
    npm_package_json: path.join(ROOT, "package.json"),
    npm_config_user_agent: `${manager} node/${process.version} ${process.platform} ${process.arch}`,
    npm_execpath: path.join(__dirname, "..", "bin", manager),
    npm_node_execpath: process.execPath,
    NODE: process.execPath,
    INIT_CWD: ROOT,
    PATH: `${ROOT}/node_modules/.bin:${process.env.PATH}`,
  });
}

/**
 * @param {string} manager
 * @param {string[]} words
 * @returns {{name?: string, args: string[], kinds: string[]} | undefined} `kinds` is what the name may be of.
 */
function parse(manager, words) {
  const [verb, ...rest] = words;
  if (manager === "npx") return { name: verb, args: rest, kinds: ["program"] };
  const isRun = verb === "run" || verb === "run-script";
  const [name, ...args] = isRun || verb === "exec" ? rest : words;
  if (manager !== "npm") {
    if (!isRun && BUILT_IN.includes(verb)) return undefined;
    const passed = manager === "yarn" && args[0] === "--" ? args.slice(1) : args;
    return { name, args: passed, kinds: verb === "exec" ? ["program"] : ["script", "program"] };
  }
  // Options before `--` are npm's own.
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  const hasOptions = args.slice(0, end).some((word) => word.startsWith("-") && word !== "--silent" && word !== "-s");
  if (hasOptions || !(isRun || verb === "start")) return undefined;
  return { name, args: args.filter((word, i) => i > end || !word.startsWith("-")), kinds: ["script"] };
}

/**
 * @param {string} manager
 * @param {string[]} words
 */
function plan(manager, words) {
  const {
    name,
    args = [],
    kinds = [],
  } = parse(manager, words[0] === "--silent" || words[0] === "-s" ? words.slice(1) : words) ?? {};
  if (!name) return undefined;
  const manifest = readManifest(ROOT);
  const scripts = { ...(fs.existsSync("server.js") && { start: "node server.js" }), ...manifest.scripts };
  const tail = args.map((word) => ` ${quote(word)}`).join("");
  if (kinds.includes("script") && typeof scripts[name] === "string") {
    // Yarn 2 and later run no scripts before and after another.
    const isAlone = manager === "yarn" && fs.existsSync(".yarnrc.yml");
    const events = isAlone ? [name] : [`pre${name}`, name, `post${name}`].filter((event) => scripts[event]);
    const steps = events.flatMap((event, i) => [
      exporting({ npm_lifecycle_event: event, npm_lifecycle_script: scripts[event] }),
      `${i === events.length - 1 ? "exec " : ""}/bin/sh ${quote(SHELL)} ${quote(scripts[event] + (event === name ? tail : ""))}`,
    ]);
    return [environment(manager, manifest), ...steps].join(" &&\n");
  }
  const program = path.join(ROOT, "node_modules", ".bin", name);
  if (!kinds.includes("program") || !fs.existsSync(program)) return undefined;
  return `${environment(manager, manifest)} &&\nexec ${quote(program)}${tail}`;
}

const commands = plan(process.argv[2], process.argv.slice(3));
if (commands) fs.writeSync(1, commands);
else process.exitCode = 1;
