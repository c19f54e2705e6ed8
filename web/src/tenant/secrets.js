// Secrets. Their values are written here, and never read back.

import { html, useState } from "../../vendor/view.min.js";
import { path } from "../lib/api.js";
import { useAction, useLoad } from "../lib/hooks.js";
import { Button, CopyButton, IconButton } from "../ui/button.js";
import { confirm, FormDialog, openDialog } from "../ui/dialog.js";
import { Field, Pairs, uniquePairs, withValue } from "../ui/fields.js";
import { Page } from "../ui/shell.js";
import { Empty, Loaded, Problem } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { When } from "../ui/text.js";
import { toast } from "../ui/toast.js";
import { api } from "./api.js";
import { may } from "./rights.js";
import { UsedBy } from "./used-by.js";

/** @typedef {Api.Secret & {users: string[]}} Row */

const REGISTRY = "kubernetes.io/dockerconfigjson";
const TYPES = [
  ["Opaque", "Keys and values"],
  [REGISTRY, "A login for an image registry"],
];

/** @returns {Promise<Row[]>} */
async function loadSecrets() {
  /** @type {[Api.Secret[], Api.StoredFunction[]]} */
  const [secrets, functions] = await Promise.all([api.get("/secrets"), api.get("/functions")]);
  /** @param {string} name */
  const usersOf = (name) =>
    functions.filter(({ spec }) => spec.secrets?.some((it) => it.name === name)).map((it) => it.metadata.name);
  return secrets.map((secret) => ({ ...secret, users: usersOf(secret.name) }));
}

/**
 * @param {{secret?: Api.Secret, writes?: import("../lib/changes.js").Writes, saved: () => Promise<void>}} props `writes`
 *   hold only while the secret is as the form found it.
 */
function SecretForm({ secret, writes = api, saved }) {
  const [type, setType] = useState(secret?.type ?? "Opaque");
  const [pairs, setPairs] = useState((secret?.keys ?? [""]).map(/** @returns {Pair} */ (key) => [key, ""]));
  /** @param {Record<string, string>} values */
  async function save({ name, config }) {
    const data = type === REGISTRY ? { ".dockerconfigjson": config } : uniquePairs(pairs);
    // The old values are not shown, so an empty one looks as if it were kept.
    const blank = Object.keys(data).find((key) => !data[key]);
    if (blank) throw new Error(`${blank} has no value. Give it one, or remove it.`);
    await (secret ? writes.put(path`/secrets/${secret.name}`, { data }) : api.post("/secrets", { name, type, data }));
    await saved();
    toast(`Saved ${secret?.name ?? name}`);
  }
  return html`
    <${FormDialog} title=${secret ? `Replace the values of ${secret.name}` : "New secret"} verb=${secret ? "Replace" : "Create"} onSubmit=${save}>
      ${
        secret
          ? html`<p class="muted">All its values are replaced. Functions that use it get the new ones within seconds.</p>`
          : html`
            <${Field} label="Name" name="name" placeholder="database" maxlength="253" required hint="Lower-case letters, digits, hyphens and dots." />
            <${Field} label="Kind" options=${TYPES} onChange=${withValue(setType)} />`
      }
      ${
        type === REGISTRY
          ? html`<${Field} label="Docker's config.json" name="config" class="mono" multiline rows="5" required />`
          : html`<fieldset class="field"><legend>Keys</legend><${Pairs} noun="key" pairs=${pairs} onChange=${setPairs} /></fieldset>`
      }
    <//>`;
}

/** @param {{status: Api.Status}} props */
export function SecretsPage({ status }) {
  const secrets = useLoad(loadSecrets, []);
  const edit = useAction(async (/** @type {string} */ name) => {
    const { data, ifUnchanged } = await api.read(path`/secrets/${name}`);
    openDialog(html`<${SecretForm} secret=${data} writes=${ifUnchanged} saved=${secrets.reload} />`);
  });
  /** @param {string} name */
  const remove = (name) =>
    confirm({
      title: `Delete ${name}?`,
      text: "Its values are lost. This cannot be undone.",
      verb: "Delete",
      async act() {
        await api.delete(path`/secrets/${name}`);
        await secrets.reload();
        toast(`Deleted ${name}`);
      },
    });

  /** @type {(secret: string, key: string) => View} */
  const file = (secret, key) =>
    html`<span class="url"><code>${key}</code><${CopyButton} text="/secrets/${status.namespace}/${secret}/${key}" label="Copy the path of ${key}" /></span>`;
  /** @type {import("../ui/table.js").Column<Row>[]} */
  const columns = [
    { title: "Secret", cell: (it) => html`<b>${it.name}</b>` },
    { title: "Keys", cell: (it) => html`<span class="actions">${it.keys.map((key) => file(it.name, key))}</span>` },
    { title: "Used by", cell: (it) => html`<${UsedBy} functions=${it.users} />` },
    { title: "Created", cell: (it) => html`<${When} time=${it.created_at} />` },
    {
      title: "Actions",
      kind: "controls",
      cell: (it) =>
        may("credentials") &&
        html`
        <${IconButton} icon="edit" label="Replace the values of ${it.name}" onClick=${() => edit.run(it.name)} />
        <${IconButton} icon="trash" label="Delete ${it.name}" onClick=${() => remove(it.name)} />`,
    },
  ];
  const create =
    may("credentials") &&
    html`<${Button} kind="primary" icon="plus" onClick=${() => openDialog(html`<${SecretForm} saved=${secrets.reload} />`)}>New secret<//>`;
  /** @param {Row[]} rows */
  const list = (rows) =>
    rows.length
      ? html`<${Table} label="Secrets" columns=${columns} rows=${rows} keyOf=${(/** @type {Row} */ it) => it.name} />`
      : html`<${Empty} icon="lock" title="No secrets yet" action=${create}>Keep passwords and keys out of your code. Once saved, a value is never shown again.<//>`;
  return html`
    <${Page} title="Secrets" lead="A function reads the secrets that its settings name, each key as a file." actions=${secrets.data?.length ? create : null}>
      <${Problem} error=${edit.error} />
      <${Loaded} from=${secrets}>${list}<//>
    <//>`;
}
