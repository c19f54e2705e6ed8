// API tokens.

import { html } from "../../vendor/view.min.js";
import { path } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { Button } from "../ui/button.js";
import { FormDialog, openDialog, showToken } from "../ui/dialog.js";
import { Check, Field } from "../ui/fields.js";
import { Page } from "../ui/shell.js";
import { Empty, Loaded } from "../ui/states.js";
import { TokenTable } from "../ui/tokens.js";
import { api } from "./api.js";
import { LIFETIMES } from "./choices.js";
import { may } from "./rights.js";

/** @type {{value: Api.Scope, label: string, hint: string}[]} */
const SCOPES = [
  { value: "read", label: "Read", hint: "Code, settings, logs and usage." },
  { value: "invoke", label: "Invoke", hint: "Call private functions." },
  { value: "deploy", label: "Deploy", hint: "Read, and change functions and schedules." },
  { value: "admin", label: "Admin", hint: "Everything: also secrets, tokens, members and domains." },
];

/** @param {{scopes?: Api.Scope[], saved?: () => Promise<void>}} props `scopes` are ticked at first. */
export function NewToken({ scopes: ticked = ["read", "invoke", "deploy"], saved }) {
  /** @type {(values: Record<string, string>, form: FormData) => Promise<void>} */
  async function issue({ name, ttl, functions }, form) {
    const scopes = form.getAll("scopes");
    if (!scopes.length) throw new Error("Choose at least one scope.");
    const names = functions.split(/[\s,]+/).filter(Boolean);
    const { token } = await api.post("/tokens", { name, ttl, scopes, functions: names.length ? names : undefined });
    await saved?.();
    showToken("Your new token", token);
  }
  return html`
    <${FormDialog} title="New token" verb="Create" onSubmit=${issue}>
      <${Field} label="Name" name="name" placeholder="ci" maxlength="100" required hint="What it is for." />
      <fieldset class="field">
        <legend>Scopes</legend>
        ${SCOPES.filter(({ value }) => may(value)).map((it) => html`<${Check} name="scopes" initial=${ticked.includes(it.value)} ...${it} />`)}
      </fieldset>
      <${Field} label="Only these functions" name="functions" placeholder="All" hint="Names, with commas between them." />
      <${Field} label="Expires" name="ttl" options=${LIFETIMES} initial="30d" />
    <//>`;
}

export function TokensPage() {
  const tokens = useLoad(/** @returns {Promise<Api.Token[]>} */ () => api.get("/tokens"), []);
  /** @param {string} id */
  async function revoke(id) {
    await api.delete(path`/tokens/${id}`);
    await tokens.reload();
  }
  const ask = () => openDialog(html`<${NewToken} saved=${tokens.reload} />`);
  const create = html`<${Button} kind="primary" icon="plus" onClick=${ask}>New token<//>`;
  /** @param {Api.Token[]} rows */
  const list = (rows) =>
    rows.length
      ? html`<${TokenTable} tokens=${rows} revoke=${revoke} />`
      : html`<${Empty} icon="key" title="No tokens yet" action=${create}>A token lets a script or a CI job deploy, or call your private functions.<//>`;
  return html`
    <${Page} title="Tokens" lead=${html`<span>Each does what its scopes allow. Send it in the header <code>X-Auth-Token</code>.</span>`} actions=${tokens.data?.length ? create : null}>
      <${Loaded} from=${tokens}>${list}<//>
    <//>`;
}
