// A function's log, live.

import { html, useLayoutEffect, useRef, useState } from "../../../vendor/view.min.js";
import { query } from "../../lib/api.js";
import { download } from "../../lib/download.js";
import { count } from "../../lib/format.js";
import { link, navigate } from "../../lib/router.js";
import { IconButton } from "../../ui/button.js";
import { Form, Options, VERBATIM, withValue } from "../../ui/fields.js";
import { Problem, Skeleton } from "../../ui/states.js";
import { Badge } from "../../ui/text.js";
import { KEPT_LINES, useLog } from "./follow.js";

/** @type {(string | Pair)[]} */
const STREAMS = [["", "All streams"], "stdout", "stderr", "build", "platform"];
// eslint-disable-next-line no-control-regex
const COLOUR_CODES = /\x1b\[[\d;]*m/g;
const clock = new Intl.DateTimeFormat("en", {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
  hourCycle: "h23",
});
const day = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

/** @param {Date} time */
const stamp = (time) => `${time.toDateString() === new Date().toDateString() ? "" : `${day.format(time)} `}${clock.format(time)}`;

/** @param {{name: string, request?: string | null, tall?: boolean}} props */
export function Logs({ name, request, tall }) {
  const [isPaused, setIsPaused] = useState(false);
  const [search, setSearch] = useState("");
  const [stream, setStream] = useState("");
  const { lines, error } = useLog(name, request, isPaused);
  const shown = lines?.filter(
    (it) => (!stream || it.stream === stream) && it.message.toLowerCase().includes(search.toLowerCase()),
  );

  // It stays at the end, unless the reader has scrolled away from there.
  const [box, isAtEnd] = [useRef(/** @type {HTMLElement | null} */ (null)), useRef(true)];
  useLayoutEffect(() => void (isAtEnd.current && box.current?.scrollTo(0, box.current.scrollHeight)));
  /** @param {On<HTMLElement>} event */
  const scrolled = ({ currentTarget: it }) => (isAtEnd.current = it.scrollHeight - it.scrollTop - it.clientHeight < 24);

  /** @param {string} request */
  const only = (request) => link("functions", name, "logs") + query({ request });
  /** @param {string} id Whole, or its end as a line shows it. */
  const whole = (id) => (id && lines?.find((it) => it.request_id?.endsWith(id))?.request_id) || id;
  /** @param {import("./follow.js").Line} line */
  const row = ({ number, time, stream, request_id, message }) => html`
    <div key=${number} class="line ${stream}">
      <time datetime=${time} title=${time}>${stamp(new Date(time))}</time>
      <span class="stream">${stream}</span>
      <span class="message">${message.replace(COLOUR_CODES, "")}</span>
      ${request_id && html`<a href=${only(request_id)} tabindex="-1" title="Show only request ${request_id}">${request_id.slice(-8)}</a>`}
    </div>`;
  const save = () =>
    download(`${name}.jsonl`, (shown ?? []).map((line) => `${JSON.stringify({ ...line, number: undefined })}\n`).join(""));
  const nothing = lines?.length
    ? "No line matches."
    : request
      ? "This request has printed nothing."
      : "Nothing yet. What the function prints appears here.";
  const [tone, state] = isPaused ? ["plain", "Paused"] : error ? ["warn", "Reconnecting"] : ["good", "Live"];

  return html`
    <section class="card panel logs ${tall ? "tall" : ""}" aria-label="Logs">
      <header>
        <h2>Logs</h2>
        <${Badge} tone=${tone}>${state}<//>
        <div class="actions">
          ${
            tall &&
            html`
              <${Form} onSubmit=${(/** @type {Record<string, string>} */ { request }) => navigate(only(whole(request.trim())))}>
                <input name="request" aria-label="Request id" placeholder="Request id" ...${VERBATIM} defaultValue=${request} />
              <//>`
          }
          <input type="search" aria-label="Find in the log" placeholder="Find" onInput=${withValue(setSearch)} />
          <select aria-label="Stream" onChange=${withValue(setStream)}><${Options} options=${STREAMS} /></select>
          <${IconButton} icon=${isPaused ? "play" : "pause"} label=${isPaused ? "Resume" : "Pause"} onClick=${() => setIsPaused(!isPaused)} />
          <${IconButton} icon="download" label="Download these lines" onClick=${save} />
        </div>
      </header>
      ${request && html`<p class="filter">Only request <code>${request}</code> <a href=${link("functions", name, "logs")}>Show all</a></p>`}
      <${Problem} error=${isPaused ? undefined : error} />
      <div class="lines" ref=${box} role="log" aria-live="off" aria-label="Log lines" tabindex="0" onScroll=${scrolled}>
        ${lines?.length === KEPT_LINES && html`<p class="muted">These are the last ${count(KEPT_LINES)} lines.</p>`}
        ${shown ? (shown.length ? shown.map(row) : html`<p class="muted">${nothing}</p>`) : !error && html`<${Skeleton} />`}
      </div>
    </section>`;
}
