- name: an empty entrypoint is index.js, which finds its siblings, and a bundled package wins over a base one
  entrypoint: ""
  files:
    index.js: "\uFEFFconst { word } = require('./a');\r\nmodule.exports = async () => ({ status: 200, body: `${word} ${require('ws')}` });\r\n"
    a.js: "exports.word = 'hello';\n"
    node_modules/ws/index.js: "module.exports = 'bundled';\n"
  calls:
    - {is: hello bundled}

- name: the default entrypoint works whatever the file is called, and npm cannot be imported
  files:
    hello.mjs: |
      import minimist from "minimist";
      const npm = await import("npm").catch(() => "no npm");
      export default async () => ({ status: 200, body: `${minimist(["--a=1"]).a} ${npm}` });
  calls:
    - {is: 1 no npm}

- name: an entrypoint names a file in a folder and an export
  entrypoint: lib/api.run
  files:
    lib/api.js: "exports.run = (context, callback) => callback(201, context.request.query.name);\n"
    index.js: "throw new Error('not this one');\n"
  calls:
    - {path: "/?name=Ada", status: 201, is: Ada}

- name: an error in an imported file is reported with that file and line
  files:
    main.js: "require('./lib/broken');\n"
    lib/broken.js: "const x = 1;\nmissing();\n"
  fails: ["lib/broken.js, line 2", ReferenceError]

- name: an entrypoint whose file is missing says so
  entrypoint: app
  files: {main.js: "module.exports = () => 'a';\n"}
  fails: [no app.js]

- name: a package.json with a BOM and CRLF and no lock file gets its production dependencies
  files:
    package.json: "\uFEFF{\r\n\"type\": \"module\",\r\n\"dependencies\": {\"answer\": \"file:vendor/answer\"},\r\n\"devDependencies\": {\"tool\": \"file:vendor/tool\"}\r\n}\r\n"
    main.js: &uses_answer |
      import answer from "answer";
      const tool = await import("tool").catch(() => "no tool");
      export default async () => ({ status: 200, body: `${answer} ${tool}` });
    vendor/answer/package.json: '{"name": "answer", "version": "1.0.0"}'
    vendor/answer/index.js: "module.exports = 42;\n"
    vendor/tool/package.json: '{"name": "tool", "version": "1.0.0"}'
    vendor/tool/index.js: ""
  calls:
    - {is: 42 no tool}

- name: a lock file that is behind is accepted, and an install script has the development tools
  files:
    package.json: |
      {"type": "module", "scripts": {"prepare": "node -e \"require('tool')\""},
       "dependencies": {"answer": "file:vendor/answer"}, "devDependencies": {"tool": "file:vendor/tool"}}
    package-lock.json: '{"lockfileVersion": 3, "packages": {"": {}}}'
    main.js: *uses_answer
    vendor/answer/package.json: '{"name": "answer", "version": "1.0.0"}'
    vendor/tool/package.json: '{"name": "tool", "version": "1.0.0"}'
    vendor/tool/index.js: "require('fs').writeFileSync('vendor/answer/index.js', 'module.exports = 43');\n"
  calls:
    - {is: 43 no tool}

- name: the build script makes a main file that is absent, with the development tools
  files:
    package.json: '{"main": "dist/index.js", "scripts": {"build": "node build.js"}, "devDependencies": {"tool": "file:vendor/tool"}}'
    build.js: "require('fs').mkdirSync('dist');\nrequire('fs').writeFileSync('dist/index.js', require('tool'));\n"
    vendor/tool/package.json: '{"name": "tool", "version": "1.0.0"}'
    vendor/tool/index.js: "module.exports = 'module.exports = async () => ({ status: 200, body: `built` })';\n"
  calls:
    - {is: built}

- name: the build script is not run for a main file that is there
  files:
    package.json: '{"main": "./dist/app", "scripts": {"build": "exit 1"}}'
    dist/app.js: "module.exports = async () => ({ status: 200, body: 'shipped' });\n"
  calls:
    - {is: shipped}

- name: a main file that nothing makes is named
  files:
    package.json: '{"main": "dist/index.js"}'
    eslint.config.js: ""
  fails: [no dist/index.js]

- name: a native addon is compiled with the local headers
  files:
    package.json: '{"dependencies": {"answer": "file:vendor/answer"}}'
    main.js: "module.exports = async () => ({ status: 200, body: String(require('answer')) });\n"
    vendor/answer/package.json: '{"name": "answer", "version": "1.0.0", "main": "build/Release/answer.node"}'
    vendor/answer/binding.gyp: '{"targets": [{"target_name": "answer", "sources": ["answer.c"]}]}'
    vendor/answer/answer.c: |
      #include <node_api.h>
      NAPI_MODULE_INIT() {
        napi_value answer;
        napi_create_int32(env, 42, &answer);
        return answer;
      }
  calls:
    - {is: "42"}

- name: a build.sh finds node and npm
  buildcmd: ./build.sh
  executable: [build.sh]
  files:
    build.sh: |
      #!/bin/sh
      cd ${SRC_PKG} && npm install && npm run generate && cp -r ${SRC_PKG} ${DEPLOY_PKG}
    package.json: '{"scripts": {"generate": "node generate.cjs > main.js"}}'
    generate.cjs: "console.log('module.exports = async () => ({ status: 200, body: `generated` });');\n"
  calls:
    - {is: generated}

- name: a failing install script fails the build with its words
  files:
    package.json: '{"scripts": {"postinstall": "echo no such luck >&2; exit 3"}}'
    main.js: "module.exports = () => 'a';\n"
  fails: [no such luck]

- name: lint places syntax errors in both formats, and runs nothing
  files:
    main.js: "\uFEFF#!/usr/bin/env node\r\nprocess.exit(1);\r\nmodule.exports = () => {};\r\nreturn;\r\n"
    good.js: "import { a } from 'absent';\nawait a();\nprocess.exit(1);\n"
    bad.js: "const a = 1;\nconst b = ;\n"
    lib/bad.mjs: "export const a = 1;\n\nexport const a = 2;\n"
    bad.cjs: "\nexport default 1;\n"
  lint: {main.js: null, good.js: null, bad.js: "bad.js, line 2", lib/bad.mjs: "lib/bad.mjs, line 3", bad.cjs: line 2, main: null}

- name: lint sees that an ES module lacks the export
  files:
    api.mjs: "import { run } from 'absent';\nexport const start = () => run();\n"
  lint: {api.mjs: null, api.run: 'the export "run" is missing'}

- name: lint sees that CommonJS lacks a default export
  files:
    main.js: "exports.handler = () => {};\n"
  lint: {main.js: null, main: the default export}

- name: lint takes TypeScript, and places its syntax errors
  files:
    main.ts: "enum Unit { Metre }\nexport const run = async (): Promise<Unit> => Unit.Metre;\n"
    bad.ts: "type A = string;\nconst a: A = ;\n"
  lint: {main.ts: null, bad.ts: "bad.ts, line 2", main.run: null}

- name: a returned Response keeps its status, its headers and its stream
  code: |
    import { gzipSync } from "node:zlib";
    const later = (text) => new Promise((resolve) => setTimeout(resolve, 5, new TextEncoder().encode(text)));
    async function* slowly() { yield later("one "); yield later("two"); }
    export default async ({ request }) => {
      if (request.path === "/away") return Response.redirect("https://example.org/landing", 307);
      if (request.path === "/stream") return new Response(slowly());
      if (request.path === "/packed") return new Response(gzipSync("a"), { headers: { "content-encoding": "gzip" } });
      if (request.path === "/unpacked") return new Response("plain", { headers: { "content-encoding": "gzip", "content-length": "9" } });
      return Response.json({ a: 1 }, { status: 201, headers: [["x-kept", "yes"]] });
    };
  calls:
    - {path: /away, status: 307, reply_headers: {location: "https://example.org/landing"}}
    - {path: /stream, is: one two}
    - {method: HEAD, path: /packed, reply_headers: {content-encoding: gzip}}
    - {path: /unpacked, is: plain}
    - {path: /, status: 201, is: '{"a":1}', reply_headers: {x-kept: "yes", content-type: application/json}}

- name: headers and bodies that JSON would empty arrive whole
  code: |
    const results = {
      "/headers": () => ({ headers: new Headers({ "x-kind": "headers" }), body: new Map([["a", 1]]) }),
      "/map": () => ({ headers: new Map([["x-kind", "map"]]), body: new TextEncoder().encode("bytes").buffer }),
      "/pairs": () => ({ headers: [["x-kind", "first"], ["x-kind", "second"]], body: Promise.resolve("awaited") }),
      "/blob": () => new Blob(["a,b"], { type: "application/x-table" }),
      "/error": () => new Error("returned, not thrown"),
    };
    module.exports = async ({ request }) => results[request.path]();
  calls:
    - {path: /headers, is: '{"a":1}', reply_headers: {x-kind: headers}}
    - {path: /map, is: bytes, reply_headers: {x-kind: map}}
    - {path: /pairs, is: awaited, reply_headers: {x-kind: first}}
    - {path: /blob, is: "a,b", reply_headers: {content-type: application/x-table}}
    - {path: /error, status: 500}

- name: an error that nothing catches fails the call that caused it, and no other
  code: |
    module.exports = (context, callback) => {
      const { path } = context.request;
      if (path === "/timer") setTimeout(() => { throw new Error("in a timer"); }, 5);
      else if (path === "/promise") require("node:fs/promises").readFile("absent").then(callback);
      else if (path === "/returned") return { status: 202, body: "no callback" };
      else if (path === "/after") { callback(200, "answered"); setTimeout(() => { throw new Error("too late"); }, 20); }
      else setTimeout(callback, 100, 200, "alive");
    };
  calls:
    - {path: /timer, status: 500}
    - {path: /promise, status: 500}
    - {path: /returned, status: 202, is: no callback}
    - {path: /after, is: answered}
    - {path: /, is: alive}

- name: a promise that an async handler leaves to itself does not fail the call
  code: |
    module.exports = async () => {
      Promise.reject(new Error("the tracker is down"));
      await new Promise((resolve) => process.once("unhandledRejection", () => setImmediate(resolve)));
      return "answered";
    };
  calls:
    - {is: answered}
