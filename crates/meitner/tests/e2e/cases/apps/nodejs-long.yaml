- name: sharp draws text with the system's fonts, and bcrypt loads
  interface: handler
  files:
    package.json: '{"dependencies": {"sharp": "^0.33.5", "bcrypt": "^6.0.0"}}'
    main.js: |
      const bcrypt = require("bcrypt");
      const sharp = require("sharp");
      async function ink(text) {
        const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="200" height="50"><text y="40" font-size="30" font-family="sans-serif">${text}</text></svg>`;
        const alpha = await sharp(Buffer.from(svg)).extractChannel("alpha").raw().toBuffer();
        return alpha.reduce((sum, value) => sum + value, 0);
      }
      // With no font, every letter is the same empty box.
      module.exports = async () => ({
        body: { letters: (await ink("WWWW")) > 2 * (await ink("iiii")), hashed: bcrypt.compareSync("a", bcrypt.hashSync("a", 4)) },
      });
  calls:
    - {json: {letters: true, hashed: true}}

- name: an exported Fastify app may await its own listen
  flags: --interface node
  files:
    package.json: '{"type": "module", "dependencies": {"fastify": "^5"}}'
    index.js: |
      import Fastify from "fastify";
      export const app = Fastify();
      app.register(async (scope) => scope.post("/sum", async ({ body, protocol, host }) => ({ sum: body.a + body.b, at: `${protocol}://${host}` })));
      await app.listen({ port: 3000 });
  calls:
    - {method: POST, path: /sum, headers: {content-type: application/json}, body: '{"a": 1, "b": 2}', json: {sum: 3, at: "http://{host}"}}

- name: Socket.IO answers on the server that an exported Connect app made for itself
  flags: --interface node
  files:
    package.json: '{"dependencies": {"connect": "^3", "socket.io": "^4"}}'
    index.js: |
      const app = require("connect")().use((req, res) => res.end("connected"));
      require("socket.io")(require("http").createServer(app).listen(3000));
      module.exports = app;
  calls:
    - {is: connected}
    - {path: "/socket.io/?EIO=4&transport=polling", has: '"sid"'}

- name: Hono's server runs its TypeScript and JSX with no start script
  interface: server
  files:
    package.json: '{"type": "module", "dependencies": {"hono": "^4", "@hono/node-server": "^1"}}'
    tsconfig.json: '{"compilerOptions": {"jsx": "react-jsx", "jsxImportSource": "hono/jsx"}}'
    src/page.tsx: "export const page = (name: string) => <h1>{name}</h1>;\n"
    src/index.ts: |
      import { serve } from "@hono/node-server";
      import { Hono } from "hono";
      import { page } from "./page.js";
      const app = new Hono().get("/", (c) => c.html(page("Hono")));
      serve({ fetch: app.fetch, port: 3000 });
  calls:
    - {is: <h1>Hono</h1>}

- name: the Yarn that packageManager names is used, and a start script may use tsx
  interface: server
  says: ["@yarnpkg/cli-dist@4.9.2"]
  files:
    package.json: '{"packageManager": "yarn@4.9.2", "scripts": {"start": "tsx server.ts"}, "devDependencies": {"tsx": "^4"}}'
    yarn.lock: ""
    server.ts: "import { createServer } from 'node:http';\nconst word: string = 'by tsx';\ncreateServer((_, res) => res.end(word)).listen(process.env.PORT);\n"
  calls:
    - {is: by tsx}

- name: the pnpm that packageManager names builds with development dependencies, and removes them
  interface: fetch
  says: [Using pnpm@9.15.9]
  files:
    package.json: |
      {"packageManager": "pnpm@9.15.9", "scripts": {"build": "node -p \"require('ms')('1s')\" > made.txt"},
       "dependencies": {"isarray": "2.0.5"}, "devDependencies": {"ms": "2.1.3"}}
    index.mjs: |
      import { existsSync, readFileSync } from "node:fs";
      const has = (name) => existsSync(`node_modules/${name}`);
      export default { fetch: () => Response.json({ made: Number(readFileSync("made.txt")), isarray: has("isarray"), ms: has("ms") }) };
  calls:
    - {json: {made: 1000, isarray: true, ms: false}}

- name: a Vite project is its built site
  interface: static
  files:
    package.json: '{"type": "module", "scripts": {"dev": "vite", "build": "vite build"}, "devDependencies": {"vite": "^6"}}'
    index.html: '<!doctype html><script type="module" src="/src/main.js"></script>'
    src/main.js: "document.title = 'built';\n"
  calls:
    - {path: /, has: /assets/index-}
    - {path: /src/main.js, status: 404}

- name: a Next.js app is built and started, with its configuration in TypeScript
  interface: server
  files:
    package.json: |
      {"scripts": {"build": "next build", "start": "next start"},
       "dependencies": {"next": "^15", "react": "^19", "react-dom": "^19"},
       "devDependencies": {"typescript": "^5", "@types/node": "^20", "@types/react": "^19"}}
    next.config.ts: |
      import type { NextConfig } from "next";
      const config: NextConfig = { headers: async () => [{ source: "/:all*", headers: [{ key: "x-configured", value: "yes" }] }] };
      export default config;
    app/layout.tsx: "export default ({ children }: { children: React.ReactNode }) => <html><body>{children}</body></html>;\n"
    app/page.tsx: "export default () => <h1>Next</h1>;\n"
    app/api/route.ts: |
      import { existsSync } from "node:fs";
      export const POST = async (request: Request) =>
        Response.json({ got: await request.text(), cache: existsSync(".next/cache/webpack"), types: existsSync("node_modules/@types/react") });
  calls:
    - {has: <h1>Next</h1>, reply_headers: {x-configured: "yes"}}
    - {method: POST, path: /api, body: a, json: {got: a, cache: false, types: false}}

- name: an exported Express 4 app works with the usual middleware
  interface: node
  files:
    package.json: '{"dependencies": {"express": "^4", "compression": "^1", "morgan": "^1", "multer": "^2", "express-session": "^1"}}'
    index.js: |
      const express = require("express");
      const app = express();
      app.use(require("morgan")(":method :url gave :status"), require("compression")({ threshold: 0 }), express.json());
      app.put("/books/:id", (req, res) => res.status(201).json({ id: req.params.id, ...req.body }));
      app.post("/upload", require("multer")().single("file"), (req, res) => res.send(`${req.file.originalname} ${req.file.buffer}`));
      const session = require("express-session")({ secret: "test", resave: false, saveUninitialized: true });
      app.get("/visit", session, (req, res) => {
        res.on("finish", () => console.log(`cookie ${res.getHeader("set-cookie")}`));
        res.send("welcome");
      });
      app.get("/reject", async () => { throw new Error("Express 4 does not catch this"); });
      module.exports = app;
  calls:
    - {method: PUT, path: /books/7, headers: {content-type: application/json}, body: '{"title": "a"}', status: 201, json: {id: "7", title: a}, logs: /books/7 gave 201}
    - method: POST
      path: /upload
      headers: {content-type: multipart/form-data; boundary=cut}
      body: "--cut\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.txt\"\r\n\r\nwords\r\n--cut--\r\n"
      is: a.txt words
    - {path: /visit, is: welcome, logs: cookie connect.sid=}
    - {path: /visit, headers: {accept-encoding: gzip}, reply_headers: {content-encoding: gzip}}
    - {path: /reject, status: 500}

- name: a lock file of Yarn 1 is followed
  interface: handler
  says: [Using yarn@1]
  files:
    package.json: '{"dependencies": {"isarray": "^2.0.1"}}'
    yarn.lock: |
      # yarn lockfile v1

      isarray@^2.0.1:
        version "2.0.1"
        resolved "https://registry.yarnpkg.com/isarray/-/isarray-2.0.1.tgz"
    main.js: "module.exports = async () => require('isarray/package.json').version;\n"
  calls:
    - {is: 2.0.1}

- name: a Koa app is mounted under the prefix
  interface: node
  files:
    package.json: '{"dependencies": {"koa": "^3"}}'
    index.mjs: |
      import Koa from "koa";
      const app = new Koa();
      app.use((ctx) => { ctx.body = { path: ctx.path, mount: ctx.mountPath, href: ctx.href }; });
      export default app.callback();
  calls:
    - {path: "/a?b", json: {path: /a, mount: "{prefix}", href: "http://{host}{prefix}/a?b"}}
