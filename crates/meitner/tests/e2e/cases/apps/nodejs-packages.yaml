- name: the Express example keeps a note
  example: node
  interface: node
  calls:
    - {path: /, has: <h1>Notes</h1>}
    - method: POST
      path: /notes
      headers: {content-type: application/json}
      body: '{"text": "buy tea"}'
      status: 201
      json: {id: 1, text: buy tea}
      reply_headers: {location: "{prefix}/notes/1"}

- name: the Hono example converts a temperature
  example: fetch
  flags: --env GREETING=Hej
  interface: fetch
  calls:
    - {is: Hej from Hono}
    - {method: HEAD, is: ""}
    - {method: POST, path: /fahrenheit, headers: {content-type: application/json}, body: '{"celsius": 100}', json: {fahrenheit: 212}}
    - {method: POST, path: /fahrenheit, body: "{", status: 400}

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

- name: an Express app that listens is a server, and its pnpm lock file is followed
  interface: server
  says: [Using pnpm@10]
  files:
    package.json: '{"dependencies": {"isarray": "^2.0.1"}, "scripts": {"start": "node index.js"}}'
    pnpm-lock.yaml: |
      lockfileVersion: '9.0'
      settings: {autoInstallPeers: true, excludeLinksFromLockfile: false}
      importers:
        .:
          dependencies:
            isarray: {specifier: ^2.0.1, version: 2.0.1}
      packages:
        isarray@2.0.1:
          resolution: {integrity: sha512-c2cu3UxbI+b6kR3fy0nRnAhodsvR9dx7U5+znCOzdj6IfP3upFURTr0Xl5BlQZNKZjEtxrmVyfSdeE3O57smoQ==}
      snapshots:
        isarray@2.0.1: {}
    index.js: |
      const express = require("express");
      const isLink = require("fs").lstatSync("node_modules/isarray").isSymbolicLink();
      const app = express().use(express.json());
      app.post("/", (req, res) => res.status(201).json({ ...req.body, locked: require("isarray/package.json").version, isLink }));
      app.listen(process.env.PORT || 3000);
  calls:
    - {method: POST, headers: {content-type: application/json}, body: '{"a": 1}', status: 201, json: {a: 1, locked: 2.0.1, isLink: false}}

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
