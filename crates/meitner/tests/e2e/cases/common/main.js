// The cases that every runtime shares.
"use strict";

const fs = require("node:fs");
const { buffer } = require("node:stream/consumers");
const { setTimeout: sleep } = require("node:timers/promises");

let calls = 0;

async function* stream(flag) {
  yield "first\n";
  while (!fs.existsSync(flag)) await sleep(10);
  yield "second\n";
}

module.exports = async ({ request }) => {
  const { path } = request;
  const query = request.url.slice(path.length + 1);
  if (path.startsWith("/describe")) return `${request.method} ${path} ${query} ${request.get("x-probe") ?? ""}`;
  switch (path) {
    case "/echo":
      return { body: await buffer(request) };
    case "/status":
      return { status: 418, headers: { "x-answer": "42", "set-cookie": ["a=1", "b=2"] }, body: "teapot" };
    case "/stream":
      return { body: stream(`/tmp/${query}`) };
    case "/touch":
      fs.writeFileSync(`/tmp/${query}`, "");
      break;
    case "/log":
      console.log(`out ${query}`);
      console.error(`err ${query}`);
      break;
    case "/throw":
      throw new Error("private detail");
    case "/crash":
      process.kill(process.pid, "SIGKILL");
      break;
    case "/sleep":
      await sleep(1_000_000);
      break;
    case "/env":
      return { body: process.env[query] ?? "" };
    case "/read":
      return { body: fs.readFileSync(query) };
    case "/count":
      return String(++calls);
  }
  return "ok";
};
