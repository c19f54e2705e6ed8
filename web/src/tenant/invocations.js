// Asynchronous calls: a function's, and the tenant's dead letters.

import { html } from "../../vendor/view.min.js";
import { path, query } from "../lib/api.js";
import { count, plural } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { link } from "../lib/router.js";
import { Button, IconButton } from "../ui/button.js";
import { closeDialog, confirm, Dialog, FormDialog, openDialog } from "../ui/dialog.js";
import { Page } from "../ui/shell.js";
import { Empty, Loaded } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { Badge, Facts, HttpStatus, Output, When } from "../ui/text.js";
import { toast } from "../ui/toast.js";
import { api } from "./api.js";
import { may } from "./rights.js";

const LISTED = 200;
/** @type {Record<Api.Invocation["state"], [Tone, string]>} */
const STATES = {
  queued: ["plain", "Queued"],
  running: ["info", "Running"],
  succeeded: ["good", "Succeeded"],
  failed: ["bad", "Failed"],
};
/** @type {Record<string, string>} */
const REASONS = { refused: "The function refused it", exhausted: "Every attempt failed", expired: "It grew too old" };

/** @param {{call: Pick<Api.Invocation, "state"> & {reason?: string | null}}} props */
export const State = ({ call: { state, reason } }) =>
  html`<div><${Badge} tone=${STATES[state][0]}>${STATES[state][1]}<//>${reason && html`<small> ${REASONS[reason] ?? reason}</small>`}</div>`;

/** @type {(label: string, content: Api.Content) => View} */
const bodyOf = (label, { body, body_base64 }) =>
  body ? html`<${Output} label=${label}>${body}<//>` : body_base64 && html`<p class="muted">Its body is not text.</p>`;

/** @param {{id: string}} props */
export function Details({ id }) {
  const loading = useLoad(
    () => api.get(path`/invocations/${id}`),
    [id],
    () => 2000,
  );
  /** @param {Api.Invocation} call */
  function details(call) {
    const { request, result } = call;
    const facts = [
      ["State", html`<${State} call=${call} />`],
      ["Attempts", call.attempts],
      ["Accepted", html`<${When} time=${call.accepted_at} />`],
      ...(call.next_attempt_at ? [["Next attempt", html`<${When} time=${call.next_attempt_at} />`]] : []),
      ["Id", html`<code>${id}</code>`],
    ];
    return html`
      <${Facts} facts=${facts} />
      ${request && html`<h3>Request</h3><code class="message">${request.method} ${request.url}</code>${bodyOf("Request body", request)}`}
      ${
        result &&
        html`
          <h3 class="actions">Last answer ${result.status && html`<${HttpStatus} status=${result.status} />`}</h3>
          ${result.error && html`<p class="message">${result.error}</p>`}
          ${bodyOf("Response body", result)}
          ${result.truncated && html`<p class="muted">Only the start of the body was kept.</p>`}`
      }
      <a href=${link("functions", call.function, "logs") + query({ request: result?.request_id ?? id })} onClick=${closeDialog}>Logs of this call</a>`;
  }
  return html`<${Dialog} title="Asynchronous call" wide><div class="stack"><${Loaded} from=${loading}>${details}<//></div><//>`;
}

/**
 * @param {{route: string, only?: string, frame: (actions: View, content: View) => View, empty: View}} props `only` is a
 *   function's name, and `frame` puts the buttons and the list in their places.
 */
function Calls({ route, only, frame, empty }) {
  const loading = useLoad(
    /** @returns {Promise<Api.Invocation[]>} */ () => api.get(route + query({ function: only, limit: String(LISTED) })),
    [route, only],
    () => 3000,
  );
  /** @type {(action: string, done: string, id?: string) => Promise<void>} */
  async function send(action, done, id) {
    const answer = await api.post(`/dead-letters/${action}`, { id, function: only });
    await loading.reload();
    toast(`${plural(answer.count, "call")} ${done}`);
  }
  /** @param {string} [id] */
  const redrive = (id) =>
    openDialog(html`
      <${FormDialog} title=${id ? "Try this call again?" : "Try all failed calls again?"} verb="Redrive" onSubmit=${() => send("redrive", "queued again", id)}>
        <p>${id ? "It is" : "Each is"} queued as if it were new, and runs the code that is deployed now.</p>
      <//>`);
  /** @param {string} [id] */
  const purge = (id) =>
    confirm({
      title: id ? "Drop this call?" : "Drop all failed calls?",
      text: "This cannot be undone.",
      verb: "Purge",
      act: () => send("purge", "dropped", id),
    });

  /** @type {import("../ui/table.js").Column<Api.Invocation>} */
  const functions = {
    title: "Function",
    cell: (it) => html`<a href=${link("functions", it.function, "queue")}>${it.function}</a>`,
  };
  /** @type {(typeof functions)[]} */
  const columns = [
    { title: "Call", cell: (it) => html`<code>${it.id.slice(0, 12)}</code>` },
    ...(only ? [] : [functions]),
    { title: "State", cell: (it) => html`<${State} call=${it} />` },
    { title: "Attempts", kind: "number", cell: (it) => it.attempts },
    { title: "Accepted", cell: (it) => html`<${When} time=${it.accepted_at} />` },
    {
      title: "Actions",
      kind: "controls",
      cell: ({ id, state }) => html`
        ${
          state === "failed" &&
          may("deploy") &&
          html`
            <${IconButton} icon="history" label="Redrive this call" onClick=${() => redrive(id)} />
            <${IconButton} icon="trash" label="Purge this call" onClick=${() => purge(id)} />`
        }
        <${IconButton} icon="list" label="Show this call" onClick=${() => openDialog(html`<${Details} id=${id} />`)} />`,
    },
  ];
  const actions =
    may("deploy") &&
    loading.data?.some(({ state }) => state === "failed") &&
    html`<${Button} icon="history" onClick=${() => redrive()}>Redrive all<//><${Button} icon="trash" onClick=${() => purge()}>Purge all<//>`;
  /** @param {Api.Invocation[]} rows */
  const list = (rows) =>
    rows.length
      ? html`
        <${Table} label="Calls" columns=${columns} rows=${rows} keyOf=${(/** @type {Api.Invocation} */ it) => it.id} />
        ${rows.length === LISTED && html`<p class="muted">These are the latest ${count(LISTED)}.</p>`}`
      : empty;
  return frame(actions, html`<${Loaded} from=${loading}>${list}<//>`);
}

/** @param {{only: string}} props */
export function Queue({ only }) {
  /** @type {(actions: View, content: View) => View} */
  const frame = (actions, content) => html`${actions && html`<div class="actions end">${actions}</div>`}${content}`;
  const empty = html`
    <${Empty} icon="inbox" title="No asynchronous calls">
      A call with the header <code>X-Fission-Invoke-Mode: async</code> is answered at once, and tried until it succeeds.
    <//>`;
  return html`<${Calls} route="/invocations" only=${only} frame=${frame} empty=${empty} />`;
}

export function DeadLettersPage() {
  /** @type {(actions: View, content: View) => View} */
  const frame = (actions, content) =>
    html`<${Page} title="Dead letters" lead="Asynchronous calls that have failed for good. They are kept for 14 days." actions=${actions}>${content}<//>`;
  const empty = html`<${Empty} icon="check" title="No dead letters">An asynchronous call that fails for good waits here, to be tried again or dropped.<//>`;
  return html`<${Calls} route="/dead-letters" frame=${frame} empty=${empty} />`;
}
