# Handlers

- name: a handler's Lambda result is honoured, and other results that lose something say so in the log
  flags: --interface handler
  files:
    main.js: |
      const results = {
        "/exact": { statusCode: 410, headers: { "x-why": "sold" }, body: "gone" },
        "/data": { statusCode: 404, detail: "upstream" },
        "/extra": { status: 200, items: [1] },
      };
      module.exports = async ({ request }) => results[request.path];
  calls:
    - {path: /exact, status: 410, is: gone, reply_headers: {x-why: sold}}
    - {path: /data, json: {statusCode: 404, detail: upstream}, logs: does not set the status}
    - {path: /extra, is: "", logs: Put the rest in body}

- name: a handler knows where it is, works in its code's folder, and gets NODE_OPTIONS
  flags: --env NODE_OPTIONS=--enable-source-maps
  interface: handler
  files:
    word.txt: near
    main.js: |
      module.exports = async ({ request }) => ({
        body: {
          at: `${request.protocol}://${request.get("host")}${request.baseUrl}`,
          hasClient: request.ip === request.get("x-forwarded-for"),
          word: require("fs").readFileSync("word.txt", "utf8"),
          maps: process.sourceMapsEnabled,
        },
      });
  calls:
    - {json: {at: "http://{host}{prefix}", hasClient: true, word: near, maps: true}}

- name: a heap limit in NODE_OPTIONS wins over the cell's
  flags: --env NODE_OPTIONS=--max-old-space-size=48
  files:
    main.js: |
      const { execFileSync } = require("node:child_process");
      const limit = () => require("v8").getHeapStatistics().heap_size_limit;
      module.exports = async () => ({ body: { same: limit() === Number(execFileSync(process.execPath, ["-p", `(${limit})()`])) } });
  calls:
    - {json: {same: true}}

# The interface node

- name: an exported Express app knows where it is, and its stray listen does no harm
  flags: --interface node
  files:
    public/docs/index.html: the manual
    index.js: |
      const express = require("express");
      const app = express();
      const shop = express.Router();
      shop.get("/where", (req, res) =>
        res.json({ url: `${req.protocol}://${req.get("host")}${req.originalUrl}`, base: req.baseUrl, mode: app.get("env"), started }));
      app.use(express.static("public"));
      app.use("/shop", shop);
      app.post("/size", express.raw({ type: "*/*" }), (req, res) => res.send(String(req.body.length)));
      app.get("/events", (req, res) => {
        res.writeHead(200, { "content-type": "text/event-stream" }).write("data: 1\n\n");
        res.on("close", () => console.log("events closed"));
        setTimeout(() => res.end("data: 2\n\n"), 10);
      });
      app.get("/timer", () => setTimeout(() => { throw new Error("lost in a timer"); }));
      let started = 0;
      app.listen(3000, () => started++);
      app.listen(3000, () => started++);
      module.exports = app;
  calls:
    - {path: "/shop/where?a=1", json: {url: "http://{host}{prefix}/shop/where?a=1", base: "{prefix}/shop", mode: production, started: 2}}
    - {path: /docs, status: 301, reply_headers: {location: "{prefix}/docs/"}}
    - {path: /docs, follow: true, is: the manual}
    - {method: HEAD, path: /docs/, is: "", reply_headers: {content-length: "10"}}
    - {path: /docs/, headers: {range: bytes=4-6}, status: 206, is: man}
    - {method: POST, path: /size, headers: {content-type: a/b}, body: "12345", is: "5"}
    - {path: /events, is: "data: 1\n\ndata: 2\n\n", logs: events closed}
    - {path: /timer, status: 500, logs: lost in a timer}
    - {path: /absent, status: 404}

- name: an http.Server is found by its name
  flags: --interface node
  files:
    index.mjs: |
      import { createServer } from "node:http";
      export const server = createServer();
      server.on("request", (req, res) => req.pipe(res.setHeader("x-method", req.method)));
  calls:
    - {method: PUT, body: back again, is: back again, reply_headers: {x-method: PUT}}

- name: a function of a request and a response may reject
  flags: --interface node
  path: echo.js
  files:
    echo.js: |
      module.exports = async (req, res) => {
        if (req.url === "/bad") throw new Error("rejected");
        res.end(req.url);
      };
  calls:
    - {path: "/a%20b?c", is: "/a%20b?c"}
    - {path: /bad, status: 500, logs: rejected}

# The interface fetch

- name: a fetch object gets the real address, its variables, and time to finish
  flags: --env COLOUR=teal
  interface: fetch
  files:
    index.mjs: |
      export default {
        name: "worker",
        async fetch(request, env, ctx) {
          const { pathname } = new URL(request.url);
          if (request.method === "POST") return new Response(request.body.pipeThrough(new TransformStream()));
          if (request.method !== "GET") return new Response(null, { status: 405 });
          if (pathname === "/nothing") return;
          ctx.waitUntil(new Promise((resolve) => setTimeout(resolve, 20)).then(() => console.log("finished afterwards")));
          const headers = { "x-kind": "worker" };
          return Response.json({ url: request.url, colour: env.COLOUR, name: this.name }, { headers });
        },
      };
  calls:
    - path: /a?b=c
      json: {url: "http://{host}/a?b=c", colour: teal, name: worker}
      reply_headers: {x-kind: worker}
      logs: finished afterwards
    - {method: POST, body: through, is: through}
    - {method: HEAD, is: "", reply_headers: {content-type: application/json}}
    - {path: /nothing, status: 500, logs: instead of a Response}

- name: exports that are named for methods answer those, and HEAD
  flags: --interface fetch
  files:
    index.mjs: |
      export const GET = () => new Response("read");
      export const POST = async (request) => new Response((await request.formData()).get("a"), { status: 201 });
  calls:
    - {is: read}
    - {method: HEAD, reply_headers: {content-length: "4"}}
    - {method: POST, headers: {content-type: application/x-www-form-urlencoded}, body: a=b+c, status: 201, is: b c}
    - {method: DELETE, status: 405, reply_headers: {allow: "GET, HEAD, POST"}}

- name: a default function of a Request is an app
  flags: --interface fetch
  files:
    index.js: "export default (request) => new Response(new URL(request.url).pathname);\n"
  calls:
    - {path: /here, is: /here}

# The interface lambda

- name: the Lambda example greets by the query or a cookie
  example: lambda
  interface: lambda
  calls:
    - {path: "/?name=Ada", json: {message: "Hello, Ada!"}}
    - {headers: {cookie: "a=1; name=Lise"}, json: {message: "Hello, Lise!"}}
    - {status: 400}

- name: a Lambda handler of one parameter gets the query, and sets status and headers
  interface: lambda
  files:
    index.js: |
      exports.handler = async (event) => ({ statusCode: 402, headers: { "X-Price": 3 }, body: JSON.stringify(event.queryStringParameters ?? "none") });
  calls:
    - {path: "?a=1&a=2&b=c%20d", status: 402, json: {a: "1,2", b: c d}, reply_headers: {x-price: "3"}}
    - {status: 402, is: '"none"'}

- name: a Lambda handler gets a function URL's event and context
  interface: lambda
  files:
    index.js: |
      exports.handler = async (event, context) => {
        if (event.rawPath === "/throw") throw new Error("not for the caller");
        if (event.rawPath === "/text") return "quoted";
        if (event.rawPath === "/bytes") return { statusCode: 200, multiValueHeaders: { "x-n": ["1", "2"] }, body: event.body, isBase64Encoded: true };
        const { version, rawQueryString, body, isBase64Encoded, requestContext: { http, domainName, requestId } } = event;
        const hasTime = context.getRemainingTimeInMillis() > 0;
        return { version, rawQueryString, body, isBase64Encoded, method: http.method, domainName, hasTime, sameId: requestId === context.awsRequestId };
      };
  calls:
    - method: POST
      path: /?a=%20
      headers: {content-type: application/json}
      body: '{"a": 1}'
      json: {version: "2.0", rawQueryString: a=%20, body: '{"a": 1}', isBase64Encoded: false, method: POST, domainName: "{host}", hasTime: true, sameId: true}
    - {method: POST, path: /bytes, headers: {content-type: image/png}, body: not a picture, is: not a picture, reply_headers: {x-n: "1"}}
    - {path: /text, is: '"quoted"', reply_headers: {content-type: application/json}}
    - {path: /throw, status: 502, lacks: not for the caller, logs: not for the caller}

- name: a Lambda handler may answer through its callback
  flags: --interface lambda
  files:
    index.js: |
      exports.handler = (event, context, callback) =>
        setTimeout(() => (event.rawPath === "/fail" ? callback(new Error("refused")) : callback(null, { statusCode: 202, body: "later" })), 5);
  calls:
    - {status: 202, is: later}
    - {path: /fail, status: 502}

# Wrong shapes

- name: an Express app is no handler
  flags: --interface handler
  files: {index.js: "module.exports = require('express')();\n"}
  fails: [deploy it with the interface node]

- name: an object with fetch is no handler
  flags: --interface handler
  files: {index.mjs: "export default { fetch: () => new Response() };\n"}
  fails: [deploy it with the interface fetch]

- name: a Lambda handler is no handler
  flags: --interface handler --entrypoint index.handler
  files: {index.js: "exports.handler = async (event, context) => ({ statusCode: 200 });\n"}
  fails: [deploy it with the interface lambda]

- name: a function of a request and a response is not for fetch
  flags: --interface fetch
  files: {index.js: "module.exports = (req, res) => res.end();\n"}
  fails: [deploy it with the interface node]

- name: a handler is not for Lambda
  flags: --interface lambda
  files: {index.js: "module.exports = async ({ request }) => request.path;\n"}
  fails: [deploy it with the interface handler]

- name: code that only listens is no exported app
  flags: --interface node
  files: {index.js: "require('http').createServer((req, res) => res.end()).listen(3000);\n"}
  fails: [deploy it with the interface server]

# TypeScript

- name: TypeScript that tsc would make CommonJS runs with no build, and its errors have their lines
  interface: node
  files:
    package.json: "{}"
    tsconfig.json: |
      {
        // Comments and last commas are allowed here.
        "extends": "./tsconfig.base",
        "compilerOptions": {"experimentalDecorators": true,},
      }
    tsconfig.base.json: '{"compilerOptions": {"paths": {"@/*": ["./src/*"]}}}'
    src/units/index.ts: "export enum Unit { Metre = 'm' }\nexport namespace Limits { export const most = 9; }\n"
    src/fail.ts: "interface Unused {\n  a: string;\n}\n\nexport function fail(): never {\n  throw new Error('on line six');\n}\n"
    src/app.ts: |
      import express, { Request, Response } from "express";
      import { Limits, Unit } from "@/units";
      import { fail } from "./fail.js";
      const named = (target: any) => { target.label = "decorated"; };
      @named class Ruler { constructor(readonly length: number) {} }
      export const app = express();
      app.get("/", (req: Request, res: Response) =>
        res.send(`${new Ruler(Limits.most).length}${Unit.Metre} ${(Ruler as any).label} ${require("path").basename(__dirname)}`));
      app.get("/fail", fail);
  calls:
    - {is: 9m decorated src}
    - {path: /fail, status: 500, logs: "src/fail.ts:6"}

- name: TypeScript modules import each other, JSON, JSX and base packages
  interface: fetch
  files:
    package.json: '{"type": "module"}'
    tsconfig.json: '{"compilerOptions": {"jsx": "react", "jsxFactory": "h"}}'
    words.json: '{"title": "Hi"}'
    old.cts: "const n: number = 2;\nexport = n;\n"
    page.tsx: |
      const h = (tag: string, _: null, text: string) => `<${tag}>${text}</${tag}>`;
      export const page = (text: string) => <b>{text}</b>;
    index.ts: |
      import minimist from "minimist";
      import n from "./old.cjs";
      import { page } from "./page";
      import words from "./words.json";
      const count: number = await Promise.resolve(minimist(["-n1"]).n);
      export default { fetch: (): Response => new Response(`${page(words.title)} ${count} ${n}`) };
  calls:
    - {is: <b>Hi</b> 1 2}

- name: JavaScript may import TypeScript
  flags: --interface handler --entrypoint main
  files:
    a.ts: "export enum A { One = 1 }\n"
    b.ts: "export enum B { Two = 2 }\n"
    middle.cjs: "module.exports = require('./b').B;\n"
    main.mjs: "import { A } from './a.ts';\nimport B from './middle.cjs';\nexport default async () => `${A.One} ${B.Two}`;\n"
  calls:
    - {is: 1 2}

- name: a single file of TypeScript is a handler
  path: greet.ts
  interface: handler
  files:
    greet.ts: "\uFEFFenum Word { Hello = 'hello' }\r\nexport default async (context: { request: any }) => ({ body: `${Word.Hello} ${context.request.query.to}` });\r\n"
  calls:
    - {path: "?to=you", is: hello you}

- name: a single file of TypeScript may await at its top level
  path: worker.ts
  interface: fetch
  files:
    worker.ts: "const word: string = await Promise.resolve('waited');\nexport default { fetch: () => new Response(word) };\n"
  calls:
    - {is: waited}

- name: a syntax error in a single file of TypeScript is reported as TypeScript sees it
  path: main.ts
  flags: --interface handler
  files:
    main.ts: "const a: number = 1;\n\nconst b = ;\nexport default () => a;\n"
  fails: [line 3]

- name: an error as TypeScript loads is reported with its file and line
  flags: --interface lambda
  files:
    index.ts: "import './setup';\nexport const handler = async () => 1;\n"
    setup.ts: "type A = {\n  a: string;\n};\nthrow new RangeError('no setup');\n"
  fails: ["setup.ts, line 4", no setup]

# Servers

- name: a server in TypeScript is the main module, and finds base packages
  interface: server
  files:
    src/word.ts: "export enum Word { Typed = 'typed' }\n"
    src/index.ts: |
      import express from "express";
      import { Word } from "./word";
      const port: number = Number(process.env.PORT);
      if (require.main === module) express().get("/", (_, res) => res.send(`${Word.Typed} ${process.env.NODE_ENV}`)).listen(port);
  calls:
    - {is: typed production}

- name: a single file of TypeScript may be a server
  path: server.ts
  interface: server
  files:
    server.ts: "import { createServer } from 'node:http';\nconst word: string = 'alone';\ncreateServer((_, res) => res.end(word)).listen(process.env.PORT);\n"
  calls:
    - {is: alone}

- name: npm start runs its scripts with no npm, and may use a development dependency
  interface: server
  says: [the server starts with tool]
  files:
    package.json: |
      {"name": "shop", "version": "1.2.3", "type": "module", "devDependencies": {"tool": "file:vendor/tool"},
       "scripts": {"build": "echo built > built.txt", "prestart": "launch > before.txt", "start": "npm run serve -- 'a b'", "serve": "node server.js"}}
    vendor/tool/package.json: '{"name": "tool", "version": "1.0.0", "bin": {"launch": "cli.js"}}'
    vendor/tool/cli.js: "#!/usr/bin/env node\nconsole.log(process.env.npm_lifecycle_event);\n"
    server.js: |
      import { readFileSync } from "node:fs";
      import express from "express";
      const read = (file) => readFileSync(file, "utf8").trim();
      const { npm_package_version: version, npm_lifecycle_event: event, npm_config_cache: npmCache = null } = process.env;
      const facts = { built: read("built.txt"), before: read("before.txt"), version, event, npmCache, args: process.argv.slice(2) };
      express().get("/", (req, res) => res.json(facts)).listen(process.env.PORT);
  calls:
    - {json: {built: built, before: prestart, version: 1.2.3, event: serve, npmCache: null, args: [a b]}}

# Builds

- name: an app's build script runs even though its entry file is there, and a lock file of Bun is said to be ignored
  interface: fetch
  says: [bun.lock is ignored]
  files:
    bun.lock: "{}"
    package.json: '{"scripts": {"build": "echo made > made.txt"}}'
    index.mjs: "import { readFileSync } from 'node:fs';\nexport default { fetch: () => new Response(readFileSync('made.txt')) };\n"
  calls:
    - {is: "made\n"}

- name: a handler's build script runs when its entry file is absent
  flags: --interface handler --entrypoint out/api.run
  files:
    package.json: '{"scripts": {"build": "mkdir out && cp api.js out/"}}'
    api.js: "exports.run = async () => 'copied';\n"
  calls:
    - {is: copied}

- name: a static site is what the build made, and none of the sources
  flags: --interface static
  files:
    package.json: '{"scripts": {"build": "mkdir -p dist/shop/browser && echo made > dist/shop/browser/index.html"}}'
    index.html: a source
    public/index.html: a template
  calls:
    - {path: /, is: "made\n"}
    - {path: /package.json, status: 404}

- name: a static site whose build makes no index.html is refused
  flags: --interface static
  files:
    package.json: '{"scripts": {"build": "true"}}'
    public/index.html: a template
  fails: [made no folder with an index.html]
