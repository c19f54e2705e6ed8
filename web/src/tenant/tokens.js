// API tokens.

import { html } from "../../vendor/view.min.js";
import { path } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { Button, IconButton } from "../ui/button.js";
import { confirm, FormDialog, openDialog, showToken } from "../ui/dialog.js";
import { Field } from "../ui/fields.js";
import { Page } from "../ui/shell.js";
import { Empty, Loaded } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { When } from "../ui/text.js";
import { toast } from "../ui/toast.js";
import { api } from "./api.js";
import { LIFETIMES } from "./choices.js";

/** @param {Api.Token} token */
const nameOf = ({ name }) => name || "Unnamed";

export function TokensPage() {
  const tokens = useLoad(/** @returns {Promise<Api.Token[]>} */ () => api.get("/tokens"), []);
  /** @param {Record<string, string>} fields */
  async function issue(fields) {
    const { token } = await api.post("/tokens", fields);
    await tokens.reload();
    showToken("Your new token", token);
  }
  const ask = () =>
    openDialog(html`
      <${FormDialog} title="New token" verb="Create" onSubmit=${issue}>
        <${Field} label="Name" name="name" placeholder="ci" maxlength="100" required hint="What it is for." />
        <${Field} label="Expires" name="ttl" options=${LIFETIMES} initial="90d" />
      <//>`);
  /** @param {Api.Token} token */
  const revoke = (token) =>
    confirm({
      title: `Revoke ${nameOf(token)}?`,
      text: "Whatever uses it stops working. If you signed in with it, you are signed out.",
      verb: "Revoke",
      async act() {
        await api.delete(path`/tokens/${token.id}`);
        await tokens.reload();
        toast("Revoked");
      },
    });

  /** @type {import("../ui/table.js").Column<Api.Token>[]} */
  const columns = [
    { title: "Token", cell: (it) => html`<b>${nameOf(it)}</b>` },
    { title: "Id", cell: (it) => html`<code>${it.id}</code>` },
    { title: "Created", cell: (it) => html`<${When} time=${it.created_at} />` },
    { title: "Expires", cell: (it) => html`<${When} time=${it.expires_at} otherwise="Never" />` },
    {
      title: "Actions",
      kind: "controls",
      cell: (it) => html`<${IconButton} icon="trash" label="Revoke ${nameOf(it)}" onClick=${() => revoke(it)} />`,
    },
  ];
  const create = html`<${Button} kind="primary" icon="plus" onClick=${ask}>New token<//>`;
  /** @param {Api.Token[]} rows */
  const list = (rows) =>
    rows.length
      ? html`<${Table} label="Tokens" columns=${columns} rows=${rows} keyOf=${(/** @type {Api.Token} */ it) => it.id} />`
      : html`<${Empty} icon="key" title="No tokens yet" action=${create}>A token lets a script, a CI job or the command line act as you, and call your private functions.<//>`;
  return html`
    <${Page} title="Tokens" lead=${html`<span>Each has all your rights. Send it in the header <code>X-Auth-Token</code>.</span>`} actions=${tokens.data?.length ? create : null}>
      <${Loaded} from=${tokens}>${list}<//>
    <//>`;
}
