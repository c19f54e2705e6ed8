// Zips that hold a whole app or a site, and the settings that those need.

import assert from "node:assert/strict";
import { call, chooseZip, saveSetting } from "./tenant.js";

/** @import { User } from "./browser.js" */
/** @import { Elsewhere } from "./conflicts.js" */

const SHOP = "/functions/shop";
const ALL_METHODS = ["DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT"];
const WSGI = `import os

def application(environ, start_response):
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [f"wsgi {environ['PATH_INFO']} {os.environ.get('API_KEY')}".encode()]
`;
const SERVER = `import os, sys
from wsgiref.simple_server import make_server

def answer(_, respond):
    respond("200 OK", [("Content-Type", "text/plain")])
    return [f"served with {sys.argv[1]}".encode()]

make_server("127.0.0.1", int(os.environ["PORT"]), answer).serve_forever()
`;

/** @type {(user: User, name: string, files: Record<string, string>) => Promise<void>} */
async function startWithZip(user, name, files) {
  await user.page.goto("/console/new");
  await user.fill({ Name: name });
  await user.field("Zip").check();
  await chooseZip(user, files);
}

/**
 * Deploys from the open dialog, and gives the names of the fields that were sent.
 * @param {User} user
 */
async function deployedFields(user) {
  // The browser does not report a body that holds a file.
  const sent = await user.page.evaluateHandle(() => {
    const [original, names] = [window.fetch, /** @type {string[]} */ ([])];
    window.fetch = (url, options) => {
      if (options?.method === "PUT" && options.body instanceof FormData) {
        options.body.forEach((_, name) => names.push(name));
        window.fetch = original;
      }
      return original(url, options);
    };
    return names;
  });
  await user.finish("Deploy");
  return sent.jsonValue();
}

/** @param {Elsewhere} elsewhere */
export const uploadsASite = (elsewhere) =>
  async function uploadsASite(/** @type {User} */ user) {
    await startWithZip(user, "site", { "notes.txt": "no code" });
    await user.press("Create function");
    await user.sees("give “Language”", user.page.getByRole("alert"));

    await chooseZip(user, { "index.html": "<h1>Welcome</h1>", "style.css": "h1 { color: teal }" });
    await user.sees("Nothing to check", user.region("Syntax check"));
    await user.inspect();
    await user.press("Create function");
    await user.sees("It runs as static", user.region("Source"));
    await call(user, "/style.css", "color: teal");
    await user.inspect();
    await elsewhere("DELETE", "/functions/site");
  };

/** @param {Elsewhere} elsewhere */
export const uploadsAnApp = (elsewhere) =>
  async function uploadsAnApp(/** @type {User} */ user) {
    await startWithZip(user, "shop", { "wsgi.py": WSGI });
    await user.sees("No problems found");
    await user.field("Interface").selectOption("handler");
    await user.fill({ Entrypoint: "wsgi.missing" });
    await user.field("Entrypoint").blur();
    await user.sees("1 problem found");
    await user.fill({ Entrypoint: "" });
    await user.field("Interface").selectOption("");
    await user.sees("No problems found");
    await user.press("Create function");
    await user.sees("It runs as wsgi, in Python", user.region("Source"));
    await call(user, "/cart", "wsgi /cart None");
    assert.deepEqual((await elsewhere("GET", SHOP)).methods.toSorted(), ALL_METHODS);

    await elsewhere("PATCH", SHOP, { methods: [...ALL_METHODS, "TRACE"] });
    await user.page.goto(`/console${SHOP}/settings`);
    await user.field("PUT").uncheck();
    await user.page.getByRole("checkbox", { name: "Public" }).check();
    await saveSetting(user, "Access");
    const { methods } = await elsewhere("GET", SHOP);
    assert.deepEqual(methods.toSorted(), ["DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "TRACE"]);
  };

/** @param {Elsewhere} elsewhere */
export const allowsOtherOrigins = (elsewhere) =>
  async function allowsOtherOrigins(/** @type {User} */ user) {
    const [first, second] = ["https://one.example", "https://two.example"];
    const url = new URL(`/fn${(await elsewhere("GET", SHOP)).route}/cart`, user.page.url());
    /** @param {string} origins */
    async function save(origins) {
      await user.fill({ Origins: origins });
      await saveSetting(user, "CORS");
      // So that the next save is not taken for this one.
      await user.page.reload();
      return (await elsewhere("GET", SHOP)).cors;
    }

    await user.fill({ Origins: `${first}/path` });
    await user.page.getByRole("form", { name: "CORS" }).getByRole("button", { name: "Save" }).click();
    await user.sees("with no path", user.page.getByRole("alert"));
    await save(first);
    const { headers } = await fetch(url, {
      method: "OPTIONS",
      headers: { Origin: first, "Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "content-type" },
    });
    assert.equal(headers.get("Access-Control-Allow-Origin"), first);
    assert.equal(headers.get("Access-Control-Allow-Headers"), "content-type");

    await user.page.getByRole("checkbox", { name: "Allow credentials" }).check();
    const others = { exposeHeaders: ["X-Total"], maxAge: "10m" };
    await elsewhere("PATCH", SHOP, { cors: { allowOrigins: [first], ...others } });
    assert.deepEqual(await save(`${first}\n${second}\n`), { allowOrigins: [first, second], allowCredentials: true, ...others });
    assert.equal(await user.field("Origins").inputValue(), `${first}\n${second}`);
    await user.inspect();
    assert.equal(await save(""), undefined);
  };

/** @param {Elsewhere} elsewhere */
export const takesVariablesFromSecrets = (elsewhere) =>
  async function takesVariablesFromSecrets(/** @type {User} */ user) {
    await elsewhere("POST", "/secrets", { name: "payments", data: { key: "sesame" } });
    await user.fill({ "Variables from secrets": "payments/key:API_KEY" });
    await saveSetting(user, "Secrets");
    await user.page.getByRole("checkbox", { name: "payments", checked: true }).waitFor();
    await user.tab("Code");
    await call(user, "/pay", "wsgi /pay sesame");
  };

/** @param {Elsewhere} elsewhere */
export const turnsAnAppIntoAServer = (elsewhere) =>
  async function turnsAnAppIntoAServer(/** @type {User} */ user) {
    await user.press("Upload a zip");
    await chooseZip(user, { "listen.py": SERVER });
    assert.equal(await user.field("Command").count(), 0);
    await user.field("Interface").selectOption("server");
    await user.fill({ Command: "python3 listen.py tea" });
    await user.sees("No problems found");
    await user.inspect();
    assert.deepEqual(await deployedFields(user), ["archive", "interface", "command"]);
    await user.sees("Runs as server");
    await user.sees("python3 listen.py tea", user.region("Source"));
    await call(user, "/", "served with tea");

    await user.press("Upload a zip");
    await chooseZip(user, { "listen.py": SERVER.replace("served", "poured") });
    assert.equal(await user.field("Command").inputValue(), "python3 listen.py tea");
    assert.deepEqual(await deployedFields(user), ["archive"]);
    await call(user, "/", "poured with tea");

    await user.tab("Versions");
    await user.sees("Was wsgi");
    await user.inspect();
    await user.row("Was wsgi").getByRole("button", { name: "Compare" }).click();
    await user.sees('"server"', user.page.getByRole("dialog").getByRole("row").filter({ hasText: "interface" }));
    await user.finish("Close");
    await elsewhere("DELETE", SHOP);
  };
