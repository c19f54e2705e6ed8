// The functions that are tools for AI agents, and how to connect one.

import { html } from "../../vendor/view.min.js";
import { useLoad } from "../lib/hooks.js";
import { link } from "../lib/router.js";
import { Button, CopyButton } from "../ui/button.js";
import { openDialog } from "../ui/dialog.js";
import { Page } from "../ui/shell.js";
import { Snippet } from "../ui/snippet.js";
import { Empty, Loaded } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { Facts } from "../ui/text.js";
import { api } from "./api.js";
import { mayInTenant } from "./rights.js";
import { NewToken } from "./tokens.js";

/** @typedef {{name: string, function: string, description: string, alias?: string}} Row */

const MCP_URL = `${location.origin}/mcp`;
const PLACEHOLDER = "YOUR_TOKEN";
const MAX_SHOWN_CHARACTERS = 300;

/** @param {object} server */
const configOf = (server) => JSON.stringify({ mcpServers: { meitner: server } }, null, 2);
const OVER_HTTP = configOf({ type: "http", url: MCP_URL, headers: { Authorization: `Bearer ${PLACEHOLDER}` } });
const AS_PROGRAM = configOf({
  command: "meitner",
  args: ["mcp"],
  env: { MEITNER_URL: location.origin, MEITNER_TOKEN: PLACEHOLDER },
});

/** @returns {Promise<Row[]>} */
async function loadTools() {
  /** @type {Api.StoredFunction[]} */
  const functions = await api.get("/functions");
  return functions
    .flatMap(({ metadata: { name }, spec: { tool } }) => (tool ? [{ ...tool, name: tool.toolName || name, function: name }] : []))
    .sort((one, other) => one.name.localeCompare(other.name));
}

/** @param {string} text */
const shortened = (text) => (text.length > MAX_SHOWN_CHARACTERS ? `${text.slice(0, MAX_SHOWN_CHARACTERS)}…` : text);

/** @type {import("../ui/table.js").Column<Row>[]} */
const COLUMNS = [
  { title: "Tool", cell: (it) => html`<div class="message"><b>${it.name}</b><small>${shortened(it.description)}</small></div>` },
  {
    title: "Function",
    cell: (it) =>
      html`<div><a href=${link("functions", it.function, "settings")}>${it.function}</a>${it.alias && html`<small>Alias ${it.alias}</small>`}</div>`,
  },
];

function Connecting() {
  const facts = [
    [
      "MCP server, over Streamable HTTP",
      html`<span class="url"><code>${MCP_URL}</code><${CopyButton} text=${MCP_URL} label="Copy the URL" /></span>`,
    ],
  ];
  const ask = () => openDialog(html`<${NewToken} scopes=${["invoke"]} />`);
  return html`
    <section class="card panel" aria-label="Connect an agent">
      <header>
        <h2>Connect an agent</h2>
        ${mayInTenant("credentials") && html`<${Button} icon="key" onClick=${ask}>New token<//>`}
      </header>
      <div class="padded stack">
        <${Facts} facts=${facts} />
        <p class="muted">
          Give the agent one of these, with a token that has the scope <code>invoke</code> in place of <code>${PLACEHOLDER}</code>. A token that is limited to some functions sees only those.
          ${!mayInTenant("credentials") && " An owner or a developer can make one for you."}
        </p>
        <div class="snippets">
          <${Snippet} title="For a client that takes a URL" text=${OVER_HTTP} />
          <${Snippet} title="For a client that starts a program" text=${AS_PROGRAM} />
        </div>
        <p class="muted">Without those two variables, <code>meitner mcp</code> uses the login that the command line has saved.</p>
      </div>
    </section>`;
}

export function ToolsPage() {
  const tools = useLoad(loadTools, []);
  /** @param {Row[]} rows */
  const list = (rows) =>
    rows.length
      ? html`<${Table} label="Tools" columns=${COLUMNS} rows=${rows} keyOf=${(/** @type {Row} */ it) => it.function} />`
      : html`<${Empty} icon="tool" title="No tools yet">A function becomes one when you describe it under Tool in its settings.<//>`;
  return html`
    <${Page} title="Tools" lead="Functions that AI agents can find and call.">
      <${Loaded} from=${tools}>${list}<//>
      <${Connecting} />
    <//>`;
}
