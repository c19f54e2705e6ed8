// Keys and values, volumes, tools, and what follows a call that fails.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { gunzipSync } from "node:zlib";
import { MARKUP, User } from "./browser.js";
import { saveSetting } from "./tenant.js";

/** @import { Elsewhere } from "./conflicts.js" */

const NOTES = "/functions/notes";
const KEYS = "/keyspaces/team";
const CODE = `import os
from meitner import state

def main(event):
    if event["path"] == "/fail":
        raise ValueError("not now")
    if event["path"] == "/file":
        with open(os.environ["MEITNER_VOLUME"] + "/note.txt", "w") as file:
            file.write("kept on the volume")
    return state.get("user:7")
`;

/** @type {(elsewhere: Elsewhere, key: string) => Promise<Api.StoredKey>} */
const stored = (elsewhere, key) => elsewhere("GET", `${KEYS}/value?key=${encodeURIComponent(key)}`);

/** @param {Elsewhere} elsewhere */
export const keepsKeys = (elsewhere) =>
  async function keepsKeys(/** @type {User} */ user) {
    await elsewhere("POST", "/functions", { name: "notes", language: "python", code: CODE, state: { backend: "other" } });
    await user.follow("Keys");
    await user.sees("from meitner import state");
    await user.page.goto("/console/functions/notes/settings");
    await user.fill({ Keyspace: "team", "Keys expire in": "30d" });
    await saveSetting(user, "Keys and values");
    assert.deepEqual((await elsewhere("GET", NOTES)).state_config, { keyspace: "team", defaultTTL: "30d", backend: "other" });

    await user.follow("Browse the keys of team");
    await user.sees("No keys yet");
    await user.press("New key");
    await user.fill({ Key: "user:7", Value: '{"name": "x"}', "Expires in": "soon" });
    await user.press("Create");
    await user.sees("must be a time");
    await user.fill({ "Expires in": "2h" });
    await user.finish("Create");
    await user.sees("in 2 hours", user.row("user:7"));

    await user.press("Open user:7");
    await user.fill({ Value: "{" });
    await user.sees("This was JSON, and no longer is");
    await user.fill({ Value: '"mine"' });
    await elsewhere("POST", `${KEYS}/set`, { key: "user:7", value: MARKUP, ttl: "3h" });
    const theirs = await stored(elsewhere, "user:7");
    await user.press("Save");
    await user.sees("Changed elsewhere since you opened this");
    await user.sees(MARKUP);
    await user.inspect();
    await user.finish("Save");
    const mine = await stored(elsewhere, "user:7");
    assert.equal(mine.value, '"mine"');
    assert.ok(Math.abs(Date.parse(`${mine.expires_at}`) - Date.parse(`${theirs.expires_at}`)) < 60_000);

    await user.press("New key");
    await user.fill({ Key: "user:7", Value: "1" });
    await user.press("Create");
    await user.sees("There is such a key already");
    await user.fill({ Key: MARKUP });
    await user.finish("Create");
    await user.sees("in 30 days", user.row(MARKUP));
    await user.press(`Delete ${MARKUP}`);
    await elsewhere("POST", `${KEYS}/set`, { key: MARKUP, value: "2" });
    await user.press("Delete");
    await user.sees("Nothing was deleted");
    await user.finish("Delete");
    await user.row(MARKUP).waitFor({ state: "detached" });
  };

/** @param {Elsewhere} elsewhere */
export const keepsValuesWhole = (elsewhere) =>
  async function keepsValuesWhole(/** @type {User} */ user) {
    const values = { bytes: { value_base64: "/wABDQo=" }, mixed: { value: "é\r\nb\nc\r\0" }, lines: { value: "\r\na\r\n" } };
    for (const [key, value] of Object.entries(values)) await elsewhere("POST", `${KEYS}/set`, { key, ...value, ttl: "0" });
    await user.page.reload();
    for (const key of Object.keys(values)) {
      const before = await stored(elsewhere, key);
      await user.press(`Open ${key}`);
      await user.finish("Save");
      assert.deepEqual(await stored(elsewhere, key), { ...before, version: before.version + 1 });
    }
    await user.press("Open lines");
    await user.fill({ Value: "a\nb\n" });
    await user.finish("Save");
    assert.equal((await stored(elsewhere, "lines")).value, "a\r\nb\r\n");

    for (let index = 100; index <= 200; index++) await elsewhere("POST", `${KEYS}/set`, { key: `page/${index}`, value: "0" });
    await user.fill({ "Keys that start with": "page/" });
    await user.press("Next");
    await user.sees("page/200");
    assert.equal(await user.page.getByRole("row").count(), 2);
    await user.press("Previous");
    await user.sees("page/100");
    await user.fill({ "Keys that start with": "user" });
    await user.sees("user:7");
    await user.press("Delete all");
    await user.fill({ "Type team to confirm": "team" });
    await user.finish("Delete all");
    await user.sees("Deleted 105 keys");
    await elsewhere("POST", `${KEYS}/set`, { key: "user:7", value: '"seven"' });
  };

/** @param {Elsewhere} elsewhere */
export const usesAVolume = (elsewhere) =>
  async function usesAVolume(/** @type {User} */ user) {
    await user.follow("Volumes");
    await user.press("New volume");
    await user.fill({ Name: "data", Size: "8Mi" });
    await user.finish("Create");
    await user.press("Grow data");
    await user.fill({ Size: "4Mi" });
    await user.press("Grow");
    await user.sees("cannot shrink");
    await user.fill({ Size: "16Mi" });
    await user.finish("Grow");
    await user.sees("16 MiB", user.row("data"));

    await user.page.goto("/console/functions/notes/settings");
    await user.field("It has").selectOption("data");
    await saveSetting(user, "Volume");
    assert.equal((await elsewhere("POST", `${NOTES}/test`, { path: "/file" })).status, 200);
    await user.follow("Volumes");
    await user.sees("notes", user.row("data"));
    await user.inspect();
    const [download] = await Promise.all([user.page.waitForEvent("download"), user.press("Download data")]);
    assert.equal(download.suggestedFilename(), "data.tar.gz");
    assert.match(gunzipSync(await readFile(await download.path())).toString(), /kept on the volume/);
    await user.press("Delete data");
    await user.sees("data is in use");
    await user.finish("Done");

    await user.page.goto("/console/functions/notes/settings");
    await user.field("It has").selectOption("No volume");
    await saveSetting(user, "Volume");
    await user.follow("Volumes");
    await user.press("Delete data");
    await user.sees("are lost");
    await user.fill({ "Type data to confirm": "data" });
    await user.finish("Delete");
    await user.sees("No volumes yet");
  };

/** @type {(elsewhere: Elsewhere, ownToken: string) => (user: User) => Promise<void>} */
export const offersATool = (elsewhere, ownToken) =>
  async function offersATool(user) {
    await user.page.goto("/console/functions/notes/settings");
    await user.page.getByRole("checkbox", { name: "No network" }).check();
    await user.page.getByRole("checkbox", { name: "Fresh for each call" }).check();
    await saveSetting(user, "Isolation");
    await user.field("Offer it to agents").check();
    await user.fill({ Description: MARKUP, "Tool's name": "read_note", "Input schema": "{" });
    await user.page.getByRole("form", { name: "Tool" }).getByRole("button", { name: "Save" }).click();
    await user.sees("The input schema is not JSON");
    await user.fill({ "Input schema": '{"type": "object"}' });
    await saveSetting(user, "Tool");
    await user.fill({ Command: "true" });
    await saveSetting(user, "Release command");
    const { network, fresh, release, tool } = await elsewhere("GET", NOTES);
    assert.deepEqual([network, fresh, release], ["none", true, "true"]);
    assert.deepEqual(tool, { description: MARKUP, input_schema: { type: "object" }, name: "read_note" });

    await user.follow("Tools");
    await user.sees(MARKUP, user.row("read_note"));
    await user.inspect();
    await user.press("New token");
    await user.fill({ Name: "agent" });
    await user.press("Create");
    const token = await user.field("Token").inputValue();
    await user.finish("Done");
    assert.deepEqual((await elsewhere("GET", "/tokens")).find((/** @type {Api.Token} */ it) => it.name === "agent").scopes, [
      "invoke",
    ]);
    assert.ok(!(await user.page.content()).includes(ownToken));

    await user.press("Copy: For a client that takes a URL");
    await user.sees("Copied");
    const config = await user.page.evaluate(() => navigator.clipboard.readText());
    const { url, headers } = JSON.parse(config.replace("YOUR_TOKEN", token)).mcpServers.meitner;
    const answer = await fetch(url, {
      method: "POST",
      headers: { ...headers, "Content-Type": "application/json", Accept: "application/json, text/event-stream" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "read_note", arguments: {} } }),
    });
    assert.match(await answer.text(), /seven/);
  };

/** @param {Elsewhere} elsewhere */
export const retriesAndTellsOthers = (elsewhere) =>
  async function retriesAndTellsOthers(/** @type {User} */ user) {
    const onSuccess = { function: { type: "name", name: "mail" } };
    await elsewhere("PATCH", NOTES, { invocation: { onSuccess }, fresh: false });
    await user.page.goto("/console/functions/notes/settings");
    await user.fill({ "First wait": "10ms" });
    await user.field("On failure").selectOption("topic");
    await user.fill({ "Topic on failure": "failures" });
    await saveSetting(user, "Asynchronous calls");
    const { invocation } = await elsewhere("GET", NOTES);
    assert.deepEqual(invocation, { retry: { backoffBase: "10ms" }, onSuccess, onFailure: { topic: { topic: "failures" } } });

    await user.tab("Schedules");
    await user.press("New schedule");
    await user.fill({ Name: "again", Cron: "* * * * * *", "Path and query": "/fail", Retries: "1" });
    await user.finish("Create");
    await user.press("Runs of again");
    await user.page.getByRole("button", { name: "Show this retry" }).last().click();
    await elsewhere("PUT", "/timetriggers/again", { cron: "0 0 1 1 *" });
    await user.sees("Every attempt failed");
    await user.follow("Logs of this call");
    await user.sees("not now");
    assert.equal((await elsewhere("GET", "/timetriggers/again")).retries, 1);
  };

/** @param {Elsewhere} elsewhere */
export const onlyLooksWithoutTheRightToDeploy = (elsewhere) =>
  async function onlyLooksWithoutTheRightToDeploy(/** @type {User} */ user) {
    await elsewhere("POST", "/volumes", { name: "data", size: "1Mi" });
    const { token } = await elsewhere("POST", "/tokens", { name: "reader", scopes: ["read"] });
    const browser = user.page.context().browser();
    assert.ok(browser);
    const viewport = { width: 360, height: 720 };
    const reader = await User.at(browser, new URL(user.page.url()).origin, { viewport, colorScheme: "dark" });
    await reader.signIn(token);
    for (const [section, text] of Object.entries({ Keys: "team", Volumes: "data", Tools: "read_note" })) {
      await reader.follow(section);
      await reader.row(text).waitFor();
      assert.equal(await reader.page.getByRole("button", { name: /^(New|Delete|Grow|Download)/ }).count(), 0);
    }
    await reader.inspect();
    await reader.page.goto("/console/keys/team");
    await reader.sees("You cannot see these keys");
    await reader.page.context().close();
    await elsewhere("DELETE", NOTES);
  };
