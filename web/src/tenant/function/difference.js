// How two versions differ.

import { html, useState } from "../../../vendor/view.min.js";
import { path, query } from "../../lib/api.js";
import { useLoad } from "../../lib/hooks.js";
import { Dialog } from "../../ui/dialog.js";
import { Field, withValue } from "../../ui/fields.js";
import { Loaded } from "../../ui/states.js";
import { Table } from "../../ui/table.js";
import { Badge, Muted } from "../../ui/text.js";
import { api } from "../api.js";
import { shortName } from "../pin.js";

/** @type {Record<string, Tone>} By a file's change, or the first character of a line. */
const TONES = { added: "good", removed: "bad", changed: "info", "+": "good", "-": "bad", "@": "plain" };

/** @param {unknown} value */
const shown = (value) =>
  value === null ? html`<${Muted}>Not set<//>` : html`<code class="message">${JSON.stringify(value)}</code>`;

/** @type {import("../../ui/table.js").Column<Api.Difference["settings"][0]>[]} */
const SETTINGS = [
  { title: "Setting", cell: (it) => html`<b>${it.name}</b>` },
  { title: "Before", cell: (it) => shown(it.from) },
  { title: "After", cell: (it) => shown(it.to) },
];

/** @param {Api.Difference["files"][0]} file */
function changedFile({ path, change, diff }) {
  /** @param {string} text */
  const line = (text) => html`<span class=${TONES[text[0]]}>${text}</span>`;
  return html`
    <h3 class="actions"><code class="message">${path}</code><${Badge} tone=${TONES[change]}>${change}<//></h3>
    ${
      diff === null
        ? html`<p class="muted">It is long, or not text.</p>`
        : html`<pre class="output diff" tabindex="0" role="group" aria-label=${path}>${diff.trimEnd().split("\n").map(line)}</pre>`
    }`;
}

/** @param {Api.Difference} difference */
const changes = ({ settings, files, truncated }) => html`
  ${settings.length > 0 && html`<${Table} label="Settings" columns=${SETTINGS} rows=${settings} />`}
  ${files.map(changedFile)}
  ${truncated && html`<p class="muted">More files differ than are shown.</p>`}
  ${settings.length + files.length === 0 && html`<p class="muted">They have the same code and settings.</p>`}`;

/** @param {{name: string, versions: string[], initial: Pair}} props */
export function Difference({ name, versions, initial }) {
  const [[from, to], setPair] = useState(initial);
  const difference = useLoad(() => api.get(path`/functions/${name}/versions/${to}/diff` + query({ from })), [from, to]);
  const options = versions.map((version) => [version, shortName(version)]);
  return html`
    <${Dialog} title="Compare versions" wide>
      <div class="stack">
        <div class="columns">
          <${Field} label="From" options=${options} initial=${from} onChange=${withValue((from) => setPair([from, to]))} />
          <${Field} label="To" options=${options} initial=${to} onChange=${withValue((to) => setPair([from, to]))} />
        </div>
        <${Loaded} from=${difference}>${changes}<//>
      </div>
    <//>`;
}
