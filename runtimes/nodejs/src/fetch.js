// Installs the pinned base packages into the empty folder given as the argument.
// The development dependencies are the runtime's own: npm for builds, esbuild for TypeScript. Functions cannot import them.
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const folder = path.resolve(process.argv[2]);
for (const name of ["package.json", "package-lock.json"]) {
  fs.writeFileSync(path.join(folder, name), fs.readFileSync(path.join(__dirname, "packages", name)));
}

const flags = ["--ignore-scripts", "--no-bin-links", "--no-audit", "--no-fund", "--no-update-notifier", "--prefer-offline"];
// Functions may be waiting, so an unreachable registry should fail in seconds rather than minutes.
const patience = ["--fetch-retries=1", "--fetch-retry-mintimeout=1000", "--fetch-timeout=30000"];
const { error, status, stderr } = spawnSync("npm", ["ci", "--include=dev", "--loglevel=error", ...flags, ...patience], {
  cwd: folder,
  encoding: "utf8",
  // The npm beside this interpreter is the one made for it.
  env: { ...process.env, PATH: [path.dirname(process.execPath), process.env.PATH].filter(Boolean).join(path.delimiter) },
});

if (error) {
  console.error(`cannot run npm (${error.message}); install it, for example with \`apt install npm\``);
  process.exitCode = 1;
} else if (status !== 0) {
  const reasons = stderr.split("\n").filter((line) => /\w/.test(line.replace(/^npm \S+/, "")));
  console.error(["npm could not install the base packages:", ...reasons.slice(0, 4)].join("\n"));
  process.exitCode = 1;
}
