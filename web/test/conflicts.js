// Pages that were left open while someone changed the same things elsewhere.

import assert from "node:assert/strict";
import { saveSetting, write } from "./tenant.js";

/** @import { User } from "./browser.js" */
/** @typedef {(method: string, route: string, body?: object) => Promise<any>} Elsewhere */

const CHANGED = "Changed elsewhere since you opened this";
const FUNCTION = "/functions/shared";

/** @type {(base: string, token: string) => Elsewhere} */
export const clientOf = (base, token) => async (method, route, body) => {
  const response = await fetch(base + route, {
    method,
    headers: { Authorization: `Bearer ${token}` },
    body: JSON.stringify(body),
  });
  assert.ok(response.ok, `${method} ${route}: ${await response.clone().text()}`);
  return response.json();
};

/** @param {string} word */
const answering = (word) => `def main(): return "${word}"`;

/** @param {Elsewhere} elsewhere */
export const keepsOthersSettings = (elsewhere) =>
  async function keepsOthersSettings(/** @type {User} */ user) {
    const env = { KEPT: "1", EDITED: "1", REMOVED: "1" };
    await elsewhere("POST", "/functions", { name: "shared", language: "python", code: answering("first"), public: true, env });
    await user.page.goto("/console/functions/shared/settings");
    await user.field("PUT").check();
    await user.fill({ "Value of variable 1": "mine" });
    await user.press("Remove variable 3");

    await elsewhere("PATCH", FUNCTION, { public: false, env: { ...env, KEPT: "2", ADDED: "2" } });
    const [request] = await Promise.all([user.page.waitForRequest((it) => it.method() === "PATCH"), saveSetting(user, "Access")]);
    assert.deepEqual(request.postDataJSON(), { methods: ["GET", "PUT"] });
    await user.page.getByRole("checkbox", { name: "Public", checked: false }).waitFor();

    // One more change slips in between the page's read and its write.
    await user.page.route(`**/api${FUNCTION}`, async (route) => {
      if (route.request().method() === "PATCH") await elsewhere("PATCH", FUNCTION, { env: { ...env, KEPT: "2", ADDED: "3" } });
      await route.continue();
    });
    await saveSetting(user, "Variables");
    await user.page.unrouteAll({ behavior: "wait" });
    const saved = await elsewhere("GET", FUNCTION);
    assert.deepEqual([saved.public, saved.env], [false, { ADDED: "3", EDITED: "mine", KEPT: "2" }]);

    await user.fill({ "Timeout, in seconds": "10" });
    await elsewhere("PUT", `${FUNCTION}/timeout`, { timeout: 20 });
    await user.page.getByRole("form", { name: "Runtime" }).getByRole("button", { name: "Save" }).click();
    await user.sees(`${CHANGED}: timeout (now 20)`);
    await user.inspect();
    assert.equal((await elsewhere("GET", FUNCTION)).timeout, 20);
    await saveSetting(user, "Runtime");
    assert.equal((await elsewhere("GET", FUNCTION)).timeout, 10);
  };

/** @param {Elsewhere} elsewhere */
export const keepsOthersCodeSchedulesAndSecrets = (elsewhere) =>
  async function keepsOthersCodeSchedulesAndSecrets(/** @type {User} */ user) {
    await user.tab("Code");
    await write(user, answering("mine"));
    await elsewhere("PUT", `${FUNCTION}/code`, { code: answering("theirs") });
    await user.press("Deploy");
    await user.sees(`${CHANGED}: code`);
    assert.equal((await elsewhere("GET", FUNCTION)).code, answering("theirs"));
    await user.press("Deploy");
    await user.sees(/^Deployed$/);
    assert.equal((await elsewhere("GET", FUNCTION)).code, answering("mine"));

    await user.tab("Versions");
    await user.press("Roll back to v1");
    await elsewhere("PATCH", FUNCTION, { env: {} });
    await user.press("Roll back");
    await user.sees(`${CHANGED}: variables`);
    await user.finish("Cancel");

    await elsewhere("POST", "/timetriggers", { name: "nightly", functionName: "shared", cron: "0 1 1 1 *" });
    await user.follow("Schedules");
    await user.press("Edit nightly");
    await elsewhere("PUT", "/timetriggers/nightly", { cron: "0 2 1 1 *" });
    await user.fill({ "Path and query": "/mine" });
    await user.finish("Save");
    const { cron, subpath } = await elsewhere("GET", "/timetriggers/nightly");
    assert.deepEqual([cron, subpath], ["0 2 1 1 *", "/mine"]);

    await elsewhere("POST", "/secrets", { name: "shared", data: { first: "1" } });
    await user.follow("Secrets");
    await user.press("Replace the values of shared");
    await user.fill({ "Value of key 1": "mine" });
    await elsewhere("PUT", "/secrets/shared", { data: { first: "1", second: "2" } });
    await user.press("Replace");
    await user.sees("has changed since it was read");
    await user.finish("Cancel");
    assert.deepEqual((await elsewhere("GET", "/secrets/shared")).keys, ["first", "second"]);
    await elsewhere("DELETE", FUNCTION);
  };
