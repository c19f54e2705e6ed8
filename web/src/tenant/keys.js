// Keyspaces, and the keys in one.

import { html, useState } from "../../vendor/view.min.js";
import { path, query } from "../lib/api.js";
import { bytes, count, plural } from "../lib/format.js";
import { useAction, useLoad } from "../lib/hooks.js";
import { link } from "../lib/router.js";
import { Button, IconButton } from "../ui/button.js";
import { confirm, openDialog } from "../ui/dialog.js";
import { VERBATIM, withValue } from "../ui/fields.js";
import { Page } from "../ui/shell.js";
import { Snippet } from "../ui/snippet.js";
import { Empty, Loaded, Problem } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { When } from "../ui/text.js";
import { toast } from "../ui/toast.js";
import { api } from "./api.js";
import { hasStatus, KeyForm, readKey } from "./key-form.js";
import { may } from "./rights.js";
import { UsedBy } from "./used-by.js";

const PAGE_KEYS = 100;
const PYTHON = `from meitner import state
state.set("user:7", {"name": "x"}, ttl="1h")`;
const NODEJS = `const { state } = require("meitner");
await state.set("user:7", { name: "x" }, { ttl: "1h" });`;

/** @param {{action?: View}} props */
const NoKeys = ({ action }) => html`
  <${Empty} icon="database" title="No keys yet"
    action=${html`<div class="snippets"><${Snippet} title="Python" text=${PYTHON} /><${Snippet} title="Node.js" text=${NODEJS} /></div>${action}`}>
    A function can keep values between calls and across deploys, with nothing to set up.
  <//>`;

/** @type {(name: string, reload: () => Promise<void>) => void} */
const confirmClearing = (name, reload) =>
  confirm({
    title: `Delete all keys of ${name}?`,
    text: "Every key in this keyspace is lost, with its value. This cannot be undone.",
    verb: "Delete all",
    typed: name,
    async act() {
      // One that fails may have deleted some.
      const answer = await api.delete(path`/keyspaces/${name}`).finally(reload);
      toast(`Deleted ${plural(answer.count, "key")}`);
    },
  });

export function KeysPage() {
  const keyspaces = useLoad(
    /** @returns {Promise<Api.Keyspace[]>} */ () => api.get("/keyspaces"),
    [],
    () => 10_000,
  );
  /** @type {import("../ui/table.js").Column<Api.Keyspace>[]} */
  const columns = [
    {
      title: "Keyspace",
      cell: ({ name }) => (may("deploy") ? html`<a class="named" href=${link("keys", name)}>${name}</a>` : html`<b>${name}</b>`),
    },
    { title: "Used by", cell: (it) => html`<${UsedBy} functions=${it.functions} otherwise="Left by an earlier function" />` },
    { title: "Keys", kind: "number", cell: (it) => count(it.keys) },
    { title: "Size", kind: "number", cell: (it) => bytes(it.bytes) },
    {
      title: "Actions",
      kind: "controls",
      cell: ({ name, keys }) =>
        may("deploy") &&
        keys > 0 &&
        html`<${IconButton} icon="trash" label="Delete all keys of ${name}" onClick=${() => confirmClearing(name, keyspaces.reload)} />`,
    },
  ];
  /** @param {Api.Keyspace[]} rows */
  const list = (rows) => html`
    ${rows.every(({ keys }) => !keys) && html`<${NoKeys} />`}
    ${rows.length > 0 && html`<${Table} label="Keyspaces" columns=${columns} rows=${rows} keyOf=${(/** @type {Api.Keyspace} */ it) => it.name} />`}`;
  return html`
    <${Page} title="Keys" lead="Each function keeps its keys and values in a keyspace: its own, or one that it shares.">
      <${Loaded} from=${keyspaces}>${list}<//>
    <//>`;
}

/** @type {(keyspace: string, listed: Api.ListedKey, reload: () => Promise<void>) => void} */
function confirmDeletion(keyspace, { key, version }, reload) {
  async function act() {
    try {
      await api.post(path`/keyspaces/${keyspace}/delete`, { key, if_version: version });
    } catch (error) {
      if (!hasStatus(error, 412)) throw error;
      const [stored] = await Promise.all([readKey(keyspace, key), reload()]);
      if (!stored) return toast("That key was gone already");
      version = stored.version;
      throw new Error("Changed elsewhere since it was listed. Nothing was deleted. Try again to delete it all the same.", {
        cause: error,
      });
    }
    await reload();
    toast("Key deleted");
  }
  confirm({ title: "Delete this key?", text: `The value of ${key} is lost. This cannot be undone.`, verb: "Delete", act });
}

/** @param {{name: string}} props */
function Keys({ name }) {
  // `starts` has the cursor of each page after the first.
  const [{ prefix, starts }, setPlace] = useState({ prefix: "", starts: /** @type {string[]} */ ([]) });
  const cursor = starts.at(-1);
  const page = useLoad(
    /** @returns {Promise<Api.KeyPage>} */
    () => api.get(path`/keyspaces/${name}/keys` + query({ prefix, cursor, limit: `${PAGE_KEYS}` })),
    [prefix, cursor],
    () => 10_000,
  );
  /** @param {Api.StoredKey} [opened] */
  const edit = (opened) => openDialog(html`<${KeyForm} keyspace=${name} opened=${opened} saved=${page.reload} />`);
  const open = useAction(async (/** @type {string} */ key) => {
    const stored = await readKey(name, key);
    if (stored) return edit(stored);
    await page.reload();
    toast("That key has been deleted, or has expired");
  });

  /** @type {import("../ui/table.js").Column<Api.ListedKey>[]} */
  const columns = [
    { title: "Key", cell: (it) => html`<code class="message">${it.key}</code>` },
    { title: "Size", kind: "number", cell: (it) => bytes(it.bytes) },
    { title: "Expires", cell: (it) => html`<${When} time=${it.expires_at} otherwise="Never" />` },
    {
      title: "Actions",
      kind: "controls",
      cell: (it) => html`
        <${IconButton} icon="edit" label="Open ${it.key}" onClick=${() => open.run(it.key)} />
        <${IconButton} icon="trash" label="Delete ${it.key}" onClick=${() => confirmDeletion(name, it, page.reload)} />`,
    },
  ];
  const create = html`<${Button} kind="primary" icon="plus" onClick=${() => edit()}>New key<//>`;
  const actions = html`<${Button} icon="trash" onClick=${() => confirmClearing(name, page.reload)}>Delete all<//>${create}`;
  const isEmpty = page.data?.keys.length === 0 && !prefix && !cursor;
  /** @param {Api.KeyPage} loaded */
  const list = ({ keys, cursor: next }) => html`
    ${
      keys.length
        ? html`<${Table} label="Keys" columns=${columns} rows=${keys} keyOf=${(/** @type {Api.ListedKey} */ it) => it.key} />`
        : html`<p class="muted">${cursor ? "There are no more keys." : "No key starts with that."}</p>`
    }
    <div class="actions">
      ${cursor && html`<${Button} onClick=${() => setPlace({ prefix, starts: starts.slice(0, -1) })}>Previous<//>`}
      ${next && html`<${Button} onClick=${() => setPlace({ prefix, starts: [...starts, next] })}>Next<//>`}
    </div>`;
  return html`
    <${Page} title=${name} parent=${["keys", "Keys"]} lead="Its functions see each change at once." actions=${!isEmpty && actions}>
      <input type="search" aria-label="Keys that start with" placeholder="Keys that start with" ...${VERBATIM}
        value=${prefix} onInput=${withValue((prefix) => setPlace({ prefix, starts: [] }))} />
      <${Problem} error=${open.error} title="The key could not be opened" />
      <${Loaded} from=${page}>${isEmpty ? () => html`<${NoKeys} action=${create} />` : list}<//>
    <//>`;
}

/** @param {{name: string}} props */
export const KeyspacePage = ({ name }) =>
  may("deploy")
    ? html`<${Keys} name=${name} />`
    : html`
      <${Page} title=${name} parent=${["keys", "Keys"]}>
        <${Empty} icon="lock" title="You cannot see these keys">Keys and their values are shown only to those who may deploy.<//>
      <//>`;
