// What a tenant does, in order.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { strToU8, zipSync } from "fflate";
import { LANGUAGES } from "../src/tenant/languages.js";
import { MARKUP } from "./browser.js";

/** @import { User } from "./browser.js" */

const ECHO = `import os

def main(event, context):
    print("saw", event["path"], event["body"])
    if event["path"] == "/crash":
        os._exit(3)
    if event["path"] == "/settings":
        return os.environ["REGION"] + " " + open(f"/secrets/{context.namespace}/database/password").read()
    return f"{event['method']} {event['headers'].get('x-colour')} {event['body']}"
`;

/** @type {(user: User, code: string) => Promise<void>} */
export async function write(user, code) {
  await user.field("Code").click();
  await user.page.keyboard.press("ControlOrMeta+a");
  await user.page.keyboard.insertText(code);
}

/** @type {(user: User, path: string, answer: string | RegExp) => Promise<void>} */
export async function call(user, path, answer) {
  await user.field("Path and query").fill(path);
  await user.press("Send");
  await user.sees(answer, user.region("Test"));
}

/** @type {(user: User, name: string) => Promise<void>} */
async function open(user, name) {
  await user.follow("Functions");
  await user.row(name).getByRole("link").click();
  await user.isOn(name);
}

/** @type {(user: User, files: Record<string, string>) => Promise<void>} */
export function chooseZip(user, files) {
  const zip = zipSync(Object.fromEntries(Object.entries(files).map(([name, text]) => [name, strToU8(text)])));
  return user.field("Zip file").setInputFiles({ name: "project.zip", mimeType: "application/zip", buffer: Buffer.from(zip) });
}

/** @type {(user: User, title: string) => Promise<void>} */
export async function saveSetting(user, title) {
  await user.page.getByRole("form", { name: title }).getByRole("button", { name: "Save" }).click();
  await user.sees(`${title} saved`);
}

/** @param {string} token */
export const signsIn = (token) =>
  async function signsIn(/** @type {User} */ user) {
    await user.signIn(`mtn_${"0".repeat(64)}`);
    await user.sees("That did not sign you in");
    await user.inspect();

    // A real tenant is ready before the page can ask, so the answer is held back.
    await user.page.route("**/ns/status", async (route) => {
      const status = await (await route.fetch()).json();
      await route.fulfill({ json: { ...status, ready: false, stages: [{ name: "rbac", done: false }] } });
    });
    await user.signIn(token);
    await user.isOn("Setting up your account");
    await user.page.unrouteAll({ behavior: "wait" });
    await user.sees("Deploy your first function");
    assert.deepEqual(await user.page.context().cookies(), []);
    assert.equal(await user.page.evaluate(() => localStorage.length), 0);
  };

/** @param {string[]} languages Those that the platform has. */
export const runsEachTemplate = (languages) =>
  async function runsEachTemplate(/** @type {User} */ user) {
    for (const language of languages) {
      await user.follow("Functions");
      await user.follow("New function");
      await user.fill({ Name: `hello-${language}` });
      await user.page.getByRole("radio", { name: LANGUAGES[language].title }).check();
      await user.press("Create function");
      await user.isOn(`hello-${language}`);
    }
    for (const language of languages) {
      await open(user, `hello-${language}`);
      await call(user, "/?name=there", language === "binary" ? "Hello, world!" : '"message": "Hello, there!"');
      await user.sees(language === "binary" ? "called with GET" : "greeting there", user.region("Logs"));
    }
  };

/** @param {User} user */
export async function editsAndDeploys(user) {
  await open(user, "hello-python");
  await write(user, "def main(:");
  await user.press("Deploy");
  await user.sees("SyntaxError", user.region("Source"));
  await call(user, "/?name=again", "Hello, again!");

  await write(user, ECHO);
  await user.page.reload();
  await user.sees("Not deployed");
  await user.field("Code").press("ControlOrMeta+s");
  await user.sees(/^Deployed$/);
  await user.page.keyboard.press("Escape");
  await user.page.keyboard.press("Tab");
  await user.field("Code").and(user.page.locator(":not(:focus)")).waitFor();
}

/** @param {User} user */
export async function testsAndReadsLogs(user) {
  await user.field("Method").selectOption("PUT");
  await user.press("Add header");
  await user.fill({ "Name of header 1": "X-Colour", "Value of header 1": "blue", Body: MARKUP });
  await call(user, "/crash", "The function gave no answer");
  await call(user, "/first", `PUT blue ${MARKUP}`);
  await user.sees("Cold start", user.region("Test"));
  await call(user, "/second", "Warm");
  await user.sees(`saw /second ${MARKUP}`, user.region("Logs"));
  await user.sees(/crash|exit/, user.region("Logs").locator(".platform"));
  await user.inspect();

  await user.follow("Logs of this request");
  await user.sees("Only request");
  await user.sees("saw /second");
  assert.doesNotMatch(await user.download("Download these lines"), /saw \/first/);
  await user.follow("Show all");
  await user.sees("saw /first");
}

/** @param {User} user */
export async function usesSecretsAndSettings(user) {
  await user.follow("Secrets");
  await user.press("New secret");
  await user.fill({ Name: "database", "Name of key 1": "password", "Value of key 1": "hunter2" });
  await user.inspect();
  await user.finish("Create");

  await open(user, "hello-python");
  await user.tab("Settings");
  await user.field("database").check();
  await saveSetting(user, "Secrets");
  await user.press("Add variable");
  await user.fill({ "Name of variable 1": "REGION", "Value of variable 1": "north" });
  await saveSetting(user, "Variables");
  await user.fill({ Route: "/echo" });
  await user.field("PUT").check();
  await saveSetting(user, "Access");
  await user.fill({ "Timeout, in seconds": "30" });
  await saveSetting(user, "Runtime");
  await user.field("Expires").selectOption("7d");
  await saveSetting(user, "Expiry");
  await user.sees("Expires in 7 days");
  await user.inspect();
  await user.tab("Code");
  await call(user, "/settings", "north hunter2");

  await user.follow("Secrets");
  await user.press("Delete database");
  await user.press("Delete");
  await user.sees("hello-python");
  await user.page.keyboard.press("Escape");
  await user.page.getByRole("button", { name: "Delete database" }).and(user.page.locator(":focus")).waitFor();
}

/** @type {(user: User, answer: string) => Promise<void>} */
async function deployAnswering(user, answer) {
  await user.tab("Code");
  await write(user, `def main(event):\n    return ${answer}\n`);
  await user.press("Deploy");
  await user.region("Source").getByText("Not deployed").waitFor({ state: "detached" });
}

/** @param {User} user */
export async function comparesAndRollsBack(user) {
  await user.follow("Functions");
  await user.follow("New function");
  await user.fill({ Name: "mail" });
  await user.press("Create function");
  await user.isOn("mail");
  await deployAnswering(user, `"${MARKUP}"`);
  await user.tab("Versions");
  await user.sees("Current", user.row("v2"));
  await user.press("Compare v2");
  await user.sees(`+    return "${MARKUP}"`);
  await user.inspect();
  await user.finish("Close");

  await user.press("New alias");
  await user.fill({ Name: "live" });
  await user.field("Split with").selectOption("v1");
  await user.finish("Create");
  await user.sees("v2 (90%) and v1 (10%)");
  await user.press("Edit live");
  await user.fill({ "Percent for the first": "80" });
  await user.finish("Save");
  await user.sees("v2 (80%) and v1 (20%)");
  await user.press("Roll back to v1");
  await user.finish("Roll back");
  await user.sees("Current", user.row("v3"));
  await user.inspect();
  await user.tab("Code");
  await call(user, "/?name=past", "Hello, past!");

  await user.tab("Settings");
  await user.field("Calls go to").selectOption("Alias live");
  await saveSetting(user, "Access");
  await user.fill({ Attempts: "2", "First wait": "10ms" });
  await saveSetting(user, "Asynchronous calls");
  await user.tab("Versions");
  await user.sees("The route keeps to live");
}

/** @param {User} user */
export async function redrivesADeadLetter(user) {
  await deployAnswering(user, "1 / 0");
  await user.field("Asynchronous").check();
  await call(user, "/letter", "Queued");
  await user.follow("Dead letters");
  await user.sees("Every attempt failed", user.row("mail"));
  await user.inspect();
  await user.press("Show this call");
  await user.sees("GET /letter");
  await user.inspect();
  await user.follow("Logs of this call");
  await user.sees("ZeroDivisionError");

  await deployAnswering(user, '"delivered"');
  await user.tab("Queue");
  await user.press("Redrive all");
  await user.finish("Redrive");
  await user.sees("Succeeded");
  await user.press("Show this call");
  await user.sees("delivered");
  await user.finish("Close");
  await user.follow("Dead letters");
  await user.sees("No dead letters");
}

/** @param {User} user */
export async function schedules(user) {
  await user.follow("Schedules");
  await user.press("New schedule");
  await user.field("Function").selectOption("hello-python");
  await user.fill({ Name: "tick", Cron: "61 * * * *" });
  await user.press("Create");
  await user.sees("cron", user.page.getByRole("alert"));
  await user.fill({ Cron: "* * * * * *" });
  await user.sees("Every second");
  await user.finish("Create");
  await user.press("Runs of tick");
  await user.sees(/^200$/);
  await user.finish("Close");

  await user.press("Edit tick");
  await user.fill({ Cron: "0 9 1 1 *", "Time zone": "Europe/Vienna" });
  await user.finish("Save");
  await user.sees("Europe/Vienna", user.row("tick"));
  await user.sees(/^in \d/, user.row("tick"));
  await user.sees(/^200$/, user.row("tick"));
  await user.inspect();
  await user.press("Delete tick");
  await user.finish("Delete");
  await user.sees("No schedules yet");
}

/** @param {User} user */
export async function usesATokenFromAShell(user) {
  await user.follow("Tokens");
  await user.press("New token");
  await user.fill({ Name: MARKUP });
  await user.press("Create");
  const token = await user.field("Token").inputValue();
  await user.finish("Done");
  await user.inspect();

  await open(user, "hello-python");
  await user.fill({ "Path and query": "/", Body: "it's $HOME" });
  await user.press("Copy as curl");
  await user.sees("Copied");
  const command = await user.page.evaluate(() => navigator.clipboard.readText());
  const run = () =>
    execFileSync("sh", ["-c", command], { env: { PATH: process.env.PATH, TOKEN: token }, stdio: "pipe" }).toString();
  assert.equal(run(), "PUT blue it's $HOME");

  await user.follow("Tokens");
  await user.press(`Revoke ${MARKUP}`);
  await user.finish("Revoke");
  assert.match(run(), /"error"/);
}

/** @param {User} user */
export async function publishesAPageThatCannotReachTheToken(user) {
  await open(user, "hello-python");
  await user.tab("Settings");
  const pathUrl = await user.page.getByText(/^http:.*\/echo$/).innerText();
  await user.page.getByRole("checkbox", { name: "Public" }).check();
  await saveSetting(user, "Access");
  const page = await user.page.context().newPage();
  const own = await page.goto(await user.page.getByText(/^http:\/\/hello-python-\w+\.localhost:\d+\/$/).innerText());
  assert.equal(own?.status(), 200);
  assert.equal(await page.evaluate(() => localStorage.length + sessionStorage.length), 0);
  const answer = await page.goto(pathUrl);
  assert.equal(answer?.status(), 200);
  await assert.rejects(
    page.evaluate(() => localStorage.length),
    /sandboxed/,
  );
  await page.close();
}

/** @param {User} user */
export async function uploadsAZip(user) {
  const main = "from words import WORD\n\ndef main(event):\n    return WORD\n";
  await user.follow("Functions");
  await user.follow("New function");
  await user.fill({ Name: "zipped" });
  await user.field("Zip").check();
  await chooseZip(user, { "main.py": main, "words.py": "WORD = (\n", [`${MARKUP}.py`]: "" });
  await user.sees("words.py, line 1", user.region("Syntax check"));
  await user.sees(MARKUP, user.region("Syntax check"));
  await user.inspect();
  await user.press("Create function");
  await user.isOn("zipped");
  await user.sees("words.py, line 1", user.page.getByRole("alert"));

  await user.press("Upload a zip");
  await chooseZip(user, { "main.py": main, "words.py": "WORD = 'mended'\n", "build.sh": "#!/bin/sh\necho no luck\nexit 1\n" });
  await user.sees("No problems found");
  await user.fill({ "Build command": "./build.sh" });
  await user.finish("Deploy");
  await user.sees("no luck", user.page.getByRole("alert"));
  await user.sees("no luck", user.region("Logs"));

  await user.press("Upload a zip");
  await chooseZip(user, { "main.py": main, "words.py": "WORD = 'mended'\n" });
  await user.finish("Deploy");
  await user.sees(/^Ready$/);
  await call(user, "/", "mended");
}

/** @param {User} user */
export async function readsUsageOnAPhoneInTheDark(user) {
  await user.page.setViewportSize({ width: 360, height: 720 });
  await user.press("Switch between light and dark");
  await user.follow("Usage");
  await user.row("hello-python").waitFor();
  await user.sees(/\d of 20/);
  assert.match(await user.download("Download CSV"), /hello-python/);
  await user.inspect();

  await user.follow("Functions");
  await user.sees("Ready", user.row("hello-python"));
  await user.sees("failed", user.row("hello-python"));
  await user.inspect();
  await open(user, "hello-python");
  await user.sees("saw /first");
  await user.inspect();
  await user.tab("Metrics");
  const chart = user.page.getByRole("slider", { name: "Calls" });
  await chart.press("Home");
  await chart.and(user.page.locator('[aria-valuetext*="Calls 0"]')).waitFor();
}

/** @param {User} user */
export async function deletes(user) {
  await open(user, "zipped");
  await user.tab("Settings");
  await user.press("Delete function");
  await user.fill({ "Type zipped to confirm": "other" });
  await user.press("Delete");
  await user.sees("That is not zipped");
  await user.fill({ "Type zipped to confirm": "zipped" });
  await user.finish("Delete");
  await user.row("hello-python").waitFor();
  assert.equal(await user.row("zipped").count(), 0);
  await user.page.goBack();
  await user.sees("There is no such function");
}
