// Calling a function by hand.

import { html, useRef, useState } from "../../../vendor/view.min.js";
import { ApiError, path, query } from "../../lib/api.js";
import { download } from "../../lib/download.js";
import { bytes, duration } from "../../lib/format.js";
import { useAction, useKept } from "../../lib/hooks.js";
import { link } from "../../lib/router.js";
import { Button, copy } from "../../ui/button.js";
import { Check, Form, Options, Pairs, VERBATIM, withValue } from "../../ui/fields.js";
import { Notice } from "../../ui/states.js";
import { Badge, HttpStatus, Output } from "../../ui/text.js";
import { api } from "../api.js";
import { METHODS } from "../choices.js";
import { asCurl } from "./curl.js";
import { useShortcut } from "./shortcut.js";

const MAX_SHOWN_CHARACTERS = 100_000;
const FIRST_REQUEST = { method: "GET", path: "/", headers: /** @type {Pair[]} */ ([]), body: "", isQueued: false };

/** @param {import("./page.js").TabProps} props */
export function Test({ fn }) {
  const [request, setRequest] = useKept(`test.${fn.raw.metadata.uid}`, FIRST_REQUEST);
  const [answer, setAnswer] = useState(/** @type {Api.Answer | null} */ (null));
  const hasBody = !["GET", "HEAD"].includes(request.method);
  const sent = {
    method: request.method,
    path: request.path.trim().replace(/^\/?/, "/"),
    headers: [
      ...request.headers.map(([name, value]) => [name.trim(), value.trim()]).filter(([name]) => name),
      ...(request.isQueued ? [["X-Fission-Invoke-Mode", "async"]] : []),
    ],
    body: hasBody ? request.body : undefined,
  };
  const send = useAction(async () => {
    setAnswer(null);
    setAnswer(await api.post(path`/functions/${fn.name}/test`, sent));
  });
  const form = useRef(/** @type {HTMLFormElement | null} */ (null));
  useShortcut("Enter", () => form.current?.requestSubmit());
  /** @type {(field: keyof typeof request) => (value: unknown) => void} */
  const set = (field) => (value) => setRequest({ ...request, [field]: value });

  /** @param {string | null} id */
  const logsOf = (id) =>
    id && html`<a href=${link("functions", fn.name, "logs") + query({ request: id })}>Logs of this request</a>`;
  function outcome() {
    if (answer?.headers["x-fission-invocation-id"])
      return html`<${Notice} tone="good" title="Queued"><a href=${link("functions", fn.name, "queue")}>See how it goes</a><//>`;
    if (answer) return html`<${Response} answer=${answer} logs=${logsOf(answer.request_id)} />`;
    if (!send.error)
      return html`<p class="muted">${send.busy ? "Waiting for the answer…" : "Send a request to the deployed code, and its answer appears here."}</p>`;
    return html`
      <${Notice} tone="bad" title="The function gave no answer">
        <p class="message">${send.error.message}</p>
        ${send.error instanceof ApiError && send.error.status === 502 && logsOf(send.error.requestId)}
      <//>`;
  }
  return html`
    <section class="card panel test" aria-label="Test">
      <header>
        <h2>Test</h2>
        <div class="actions">
          ${fn.route && html`<${Button} kind="quiet" icon="copy" onClick=${() => copy(asCurl(fn, sent))}>Copy as curl<//>`}
          <${Button} type="submit" form="test" icon="play" busy=${send.busy}>Send<//>
        </div>
      </header>
      <${Form} ref=${form} id="test" class="padded stack" onSubmit=${() => send.run()}>
        <div class="request">
          <select aria-label="Method" onChange=${withValue(set("method"))}><${Options} options=${METHODS} initial=${request.method} /></select>
          <input aria-label="Path and query" class="mono" placeholder="/path?query" ...${VERBATIM} value=${request.path} onInput=${withValue(set("path"))} />
        </div>
        ${
          hasBody &&
          html`<textarea aria-label="Body" class="mono" rows="3" placeholder="Body" ...${VERBATIM} value=${request.body} onInput=${withValue(set("body"))} />`
        }
        <${Pairs} noun="header" pairs=${request.headers} onChange=${set("headers")} />
        <${Check} label="Asynchronous" initial=${request.isQueued} onChange=${() => set("isQueued")(!request.isQueued)} />
      <//>
      <div class="padded stack outcome">${outcome()}</div>
    </section>`;
}

/**
 * Indents JSON as text: parsing it would round large numbers and reorder keys.
 * @param {string} json
 */
function indented(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.max(0, Math.min(depth, 40)))}`;
  return json.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return (depth++, token + newLine());
    if (token === "}" || token === "]") return (depth--, newLine() + token);
    return token === "," ? token + newLine() : token === ":" ? ": " : token.trim();
  });
}

/** @param {{answer: Api.Answer, logs: View}} props */
function Response({ answer: { status, latency_ms, cold, headers, response_raw, response_base64 }, logs }) {
  const content = response_base64
    ? Uint8Array.from(atob(response_base64), (it) => it.charCodeAt(0))
    : new TextEncoder().encode(response_raw);
  const isShown = !response_base64 && response_raw.length <= MAX_SHOWN_CHARACTERS;
  const isJson = /^[^;]*[/+]json\b/.test(headers["content-type"] ?? "");
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
  return html`
    <p class="actions" role="status">
      <${HttpStatus} status=${status} />
      <${Badge} tone=${cold ? "info" : "plain"}>${cold ? "Cold start" : "Warm"}<//>
      <span>${duration(latency_ms)}</span>
      <span class="muted">${bytes(content.length)}</span>
    </p>
    ${
      isShown
        ? response_raw && html`<${Output} label="Response body">${isJson ? indented(response_raw) : response_raw}<//>`
        : html`
          <p class="muted">The body is ${response_base64 ? "not text" : "too long to show"}.</p>
          <${Button} icon="download" onClick=${() => download("response", content)}>Download the body<//>`
    }
    <details><summary>Headers (${lines.length})</summary><${Output} label="Response headers">${lines.join("\n")}<//></details>
    ${logs}`;
}
