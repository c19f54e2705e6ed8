// The languages, each with a function to start from.

import { html } from "../../vendor/view.min.js";

/**
 * @typedef {object} Language
 * @property {string} title
 * @property {string} symbol As in the periodic table.
 * @property {string} file What a single file is shown as.
 * @property {boolean} isLinted Whether the API can check its syntax without a build.
 * @property {string} template
 */

/** @type {Record<string, Language>} */
export const LANGUAGES = {
  python: {
    title: "Python",
    symbol: "Py",
    file: "main.py",
    isLinted: true,
    template: `def main(event, context):
    name = event["query"].get("name", "world")
    print(f"greeting {name}")
    return {"message": f"Hello, {name}!"}
`,
  },
  nodejs: {
    title: "Node.js",
    symbol: "Js",
    file: "main.js",
    isLinted: true,
    template: `export default async ({ request }) => {
  const name = request.query.name ?? "world";
  console.log(\`greeting \${name}\`);
  return { status: 200, body: { message: \`Hello, \${name}!\` } };
};
`,
  },
  go: {
    title: "Go",
    symbol: "Go",
    file: "main.go",
    isLinted: false,
    template: `package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
)

func Handler(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(r.FormValue("name"), "world")
	fmt.Println("greeting", name)
	w.Header().Set("Content-Type", "application/json")
	json.NewEncoder(w).Encode(map[string]string{"message": "Hello, " + name + "!"})
}
`,
  },
  php: {
    title: "PHP",
    symbol: "Ph",
    file: "main.php",
    isLinted: true,
    template: `<?php

function handler(array $context)
{
    ['request' => $request, 'response' => $response] = $context;
    $name = $request->getQueryParams()['name'] ?? 'world';
    echo "greeting $name\\n";
    $response->getBody()->write(json_encode(['message' => "Hello, $name!"]));
    return $response->withHeader('Content-Type', 'application/json');
}
`,
  },
  ruby: {
    title: "Ruby",
    symbol: "Rb",
    file: "main.rb",
    isLinted: true,
    template: `require "json"

def handler(context)
  name = context.request.params.fetch("name", "world")
  puts "greeting #{name}"
  [200, { "content-type" => "application/json" }, [JSON.generate(message: "Hello, #{name}!")]]
end
`,
  },
  binary: {
    title: "Shell",
    symbol: "Sh",
    file: "main.sh",
    isLinted: false,
    template: `#!/bin/sh
# The request's body is on stdin. Stdout is the response, and stderr the log.
echo "called with $REQUEST_METHOD $REQUEST_URI" >&2
echo "Hello, world!"
`,
  },
};

/**
 * Goes by the name of the environment's image, such as `meitner/go` or `ghcr.io/fission/node-env:1.33`.
 * @param {Api.StoredFunction} stored
 * @param {Api.StoredEnvironment[]} environments
 * @returns {string} A key of `LANGUAGES`, or empty.
 */
export function languageOf(stored, environments) {
  const image = environments.find(({ metadata }) => metadata.name === stored.spec.environment?.name)?.spec.runtime?.image;
  const word = image
    ?.split("/")
    .pop()
    ?.match(/^[a-z]+/)?.[0];
  return Object.keys(LANGUAGES).find((name) => name === (word === "node" ? "nodejs" : word)) ?? "";
}

/** @param {{language: string}} props */
export function Element({ language }) {
  const { symbol = "Fn", title = "An image of your own" } = LANGUAGES[language] ?? {};
  return html`<span class="element ${language}" role="img" aria-label=${title} title=${title}>${symbol}</span>`;
}
