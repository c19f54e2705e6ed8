// Runs first in each Node.js process of a server. The project's own programs get base packages and TypeScript, as handlers do.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { isMainThread } = require("node:worker_threads");

/** Programs that only start the server, and must leave the debugger's port to it. */
const LAUNCHER =
  /\/node_modules\/(npm|pnpm|yarn|tsx|nodemon|ts-node-dev|cross-env|dotenv-cli|concurrently|npm-run-all2?|@nestjs\/cli)\//;
const STARTED_AFTER_MS = 5000;
const OWN_LOADER = /\b(tsx|ts-node|swc-node|esbuild-register|babel\/register|jiti)\b/;

/** The file that this process was started to run. */
function findMain() {
  try {
    return require.resolve(process.argv[1]);
  } catch {
    return undefined;
  }
}

/** @param {string} main */
function prepare(main) {
  const { isTypeScript } = require("../load/format.js");
  const { hookImports, prepareImports } = require("../load/loaders.js");
  hookImports();
  const root = process.cwd();
  const isSingleFile = main === path.join(root, "main.js") && !fs.existsSync("package.json") && fs.readdirSync(root).length === 1;
  if (!isTypeScript(main) && !isSingleFile) return prepareImports(root, false);
  // Node.js calls this next. A rejection ends the process, as an error in the file would have.
  Module.runMain = () => void require("../load/file.js").loadFile(main, isSingleFile ? main : root, true);
}

const main = isMainThread ? findMain() : undefined;
if (main) {
  // Node.js writes it when the process ends by itself, which a server may never do.
  setTimeout(() => Reflect.get(Module, "flushCompileCache")?.(), STARTED_AFTER_MS).unref();
  if (process.env.MEITNER_DEBUG_PORT && !LAUNCHER.test(main)) require("../debug/index.js").startDebugging();
  const hasOwnLoader = OWN_LOADER.test([...process.execArgv, process.env.NODE_OPTIONS].join(" "));
  if (!main.includes("/node_modules/") && !hasOwnLoader) prepare(main);
  else if (!main.includes("/node_modules/")) require("../load/loaders.js").prepareLibraryImports(process.cwd(), "");
} else if (isMainThread && process.execArgv.some((option) => /["']meitner["'/]/.test(option))) {
  require("../load/loaders.js").prepareLibraryImports(process.cwd(), process.execArgv.join(" "));
}
