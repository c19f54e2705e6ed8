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
