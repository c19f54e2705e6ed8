// Two tenants' public pages in real Chromium: neither gets the other's cookies or storage. The e2e tests
// `standalone::browser::origins` run it. Each page sets the cookie in its query, and shows those that it was sent.

import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const { CHROMIUM, MINE, THEIRS, MY_PATH_URL, THEIR_PATH_URL } = /** @type {Record<string, string>} */ (process.env);
const domain = new URL(MINE).hostname.replace(/^[^.]+\./, "");
const browser = await chromium.launch({
  executablePath: CHROMIUM,
  args: [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--no-proxy-server",
    `--host-resolver-rules=MAP *.${domain} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`,
  ],
});
try {
  const context = await browser.newContext({ ignoreHTTPSErrors: true });
  context.setDefaultTimeout(240_000);
  const page = await context.newPage();

  /** @type {(url: string, cookie?: string) => Promise<string>} */
  const visit = async (url, cookie) => {
    const answer = await page.goto(cookie ? `${url}?set=${encodeURIComponent(cookie)}` : url);
    assert.equal(answer?.status(), 200);
    return page.locator("body").innerText();
  };
  /** @param {string} cookie */
  const setByScript = (cookie) => page.evaluate((text) => void (document.cookie = text), cookie);
  const sentWithSocket = () =>
    page.evaluate(
      () =>
        new Promise((resolve, reject) => {
          const socket = new WebSocket(location.origin.replace("http", "ws"));
          socket.onmessage = ({ data }) => resolve(data);
          socket.onerror = () => reject(new Error("the socket failed"));
        }),
    );

  // A page has cookies and storage of its own.
  await visit(MINE, "session=mine; Path=/");
  assert.equal(await page.evaluate(() => document.cookie), "session=mine");
  await page.evaluate(() => localStorage.setItem("secret", "mine"));
  await visit(MINE, `wide=1; Path=/; Domain=${domain}`);
  assert.equal(await visit(MINE), "[session=mine; wide=1]");

  // Another page gets none of them, not even through a frame.
  assert.equal(await visit(THEIRS), "[]");
  assert.deepEqual(await page.evaluate(() => [document.cookie, localStorage.length]), ["", 0]);
  const framed = page.evaluate(async (url) => {
    const frame = Object.assign(document.createElement("iframe"), { src: url });
    await new Promise((loaded) => document.body.append(Object.assign(frame, { onload: loaded })));
    return frame.contentWindow?.localStorage.length;
  }, MINE);
  await assert.rejects(framed, /cross-origin/);

  // Nor can it plant one, by a header or by script, or clear them.
  await visit(THEIRS, `session=header; Path=/; Domain=${domain}`);
  for (const parent of [domain, domain.replace(/^[^.]+\./, "")]) {
    await setByScript(`session=script; Path=/account; Domain=${parent}`);
    await setByScript(`planted=script; Path=/; Domain=${parent}`);
    await setByScript(`__Host-planted=script; Path=/; Secure; Domain=${parent}`);
    await setByScript(`=__Host-nameless=script; Path=/; Domain=${parent}`);
  }
  await visit(`${THEIRS}clear`);
  assert.equal(await visit(`${MINE}account`), "[session=mine; wide=1]");
  assert.equal(await sentWithSocket(), "[session=mine; wide=1]");
  assert.equal(await page.evaluate(() => localStorage.getItem("secret")), "mine");
  // Below a domain that is not top-level the browser did take those, and it was the router that dropped them.
  assert.equal((await page.evaluate(() => document.cookie)).includes("planted=script"), domain.includes("."));

  // A page's own cookies can be replaced and deleted, and its script can set one.
  await visit(MINE, "session=new; Path=/");
  await visit(MINE, "wide=; Path=/; Max-Age=0");
  await setByScript("__Host-theme=dark; Path=/; Secure");
  assert.deepEqual((await visit(MINE)).slice(1, -1).split("; ").sort(), ["__Host-theme=dark", "session=new"]);

  // At path URLs, a cookie stays under its tenant's prefix, and script has neither cookies nor storage.
  await visit(MY_PATH_URL, "session=mine; Path=/");
  assert.equal(await visit(MY_PATH_URL), "[session=mine]");
  assert.equal(await visit(THEIR_PATH_URL), "[]");
  await assert.rejects(setByScript("planted=script; Path=/"), /sandboxed/);
  await assert.rejects(
    page.evaluate(() => localStorage.length),
    /sandboxed/,
  );
} finally {
  await browser.close();
}
