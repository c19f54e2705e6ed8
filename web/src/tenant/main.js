// The tenant's console.

import { html, render, useRef } from "../../vendor/view.min.js";
import { ApiError } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { address, link } from "../lib/router.js";
import { session } from "../lib/session.js";
import { Icon } from "../ui/icon.js";
import { NotFound, Shell } from "../ui/shell.js";
import { Notice } from "../ui/states.js";
import { AccountPage } from "./account.js";
import { api } from "./api.js";
import { AuditPage } from "./audit.js";
import { DomainsPage } from "./domains.js";
import { FunctionPage } from "./function/page.js";
import { FunctionsPage } from "./functions.js";
import { DeadLettersPage } from "./invocations.js";
import { KeysPage, KeyspacePage } from "./keys.js";
import { MembersPage } from "./members.js";
import { NewFunctionPage } from "./new-function.js";
import { Callback } from "./provider.js";
import { PartErrors, Readiness } from "./readiness.js";
import { mayInTenant, rights } from "./rights.js";
import { SchedulesPage } from "./schedules.js";
import { SecretsPage } from "./secrets.js";
import { leave, TenantSignIn } from "./sign-in.js";
import { enterTenant, TenantChooser } from "./tenants.js";
import { TokensPage } from "./tokens.js";
import { ToolsPage } from "./tools.js";
import { UsagePage } from "./usage.js";
import { VolumesPage } from "./volumes.js";

/** @typedef {{page: (props: {status: Api.Status}) => View, needs?: import("./rights.js").Permission}} Content */

/** @type {(import("../ui/shell.js").Section & Content)[]} */
const SECTIONS = [
  { name: "functions", title: "Functions", icon: "function", page: FunctionsPage },
  { name: "schedules", title: "Schedules", icon: "clock", page: SchedulesPage },
  { name: "dead-letters", title: "Dead letters", icon: "inbox", page: DeadLettersPage, needs: "read" },
  { name: "keys", title: "Keys", icon: "database", page: KeysPage },
  { name: "volumes", title: "Volumes", icon: "folder", page: VolumesPage },
  { name: "tools", title: "Tools", icon: "tool", page: ToolsPage },
  { name: "secrets", title: "Secrets", icon: "lock", page: SecretsPage, needs: "read" },
  { name: "domains", title: "Domains", icon: "globe", page: DomainsPage, needs: "read" },
  { name: "usage", title: "Usage", icon: "chart", page: UsagePage, needs: "read" },
  { name: "members", title: "Members", icon: "people", page: MembersPage, needs: "read" },
  { name: "tokens", title: "Tokens", icon: "key", page: TokensPage, needs: "credentials" },
  { name: "audit", title: "Audit log", icon: "list", page: AuditPage, needs: "admin" },
];

/** @type {(segments: string[], me: Api.Me, status: Api.Status) => View} */
function pageAt([section = "functions", name, tab], me, status) {
  if (section === "new") return html`<${NewFunctionPage} />`;
  if (section === "account") return html`<${AccountPage} me=${me} status=${status} />`;
  if (section === "functions" && name) return html`<${FunctionPage} key=${name} name=${name} tab=${tab} status=${status} />`;
  if (section === "keys" && name) return html`<${KeyspacePage} key=${name} name=${name} />`;
  return html`<${SECTIONS.find((it) => it.name === section)?.page ?? NotFound} status=${status} />`;
}

/** @param {{status: Api.Status}} props */
function Standing({ status }) {
  if (status.suspended) {
    return html`
      <${Notice} tone="warn" title="This account is suspended">
        <p>Functions and schedules do not run, and nothing can be changed. Nothing was deleted. Ask the platform's operator to resume it.</p>
      <//>`;
  }
  return (
    !status.ready &&
    html`<${Notice} tone="warn" title="The platform is setting this account up again"><${PartErrors} status=${status} /><//>`
  );
}

function Console() {
  const { segments } = address.use();
  const known = useRef(/** @type {Api.Me | undefined} */ (undefined));
  async function load() {
    const me = known.current ?? /** @type {Api.Me} */ (await api.get("/me"));
    if (!known.current) enterTenant(me);
    known.current = me;
    /** @type {Api.Status} */
    const status = await api.get("/ns/status");
    rights.set(status);
    return status;
  }
  const { data: status, error } = useLoad(load, [], (status) => (status?.ready ? 10_000 : 1000));
  const [me, wasOpen] = [known.current, useRef(false)];
  // Once open it stays so: a part that fails later must not take a form away from under the user.
  wasOpen.current ||= Boolean(status?.ready || status?.suspended);
  const chooser = me && html`<${TenantChooser} me=${me} />`;
  const isShutOut = error instanceof ApiError && error.status === 403;
  if (!me || !status || !wasOpen.current || isShutOut) {
    return html`<${Readiness} status=${isShutOut ? undefined : status} error=${error}>${chooser}<//>`;
  }

  const current = !segments[0] || segments[0] === "new" ? "functions" : segments[0];
  const account = html`<a class="button quiet square" href=${link("account")} aria-label="Account" title="Account"><${Icon} name="person" /></a>`;
  return html`
    <${Shell} sections=${SECTIONS.filter(({ needs }) => !needs || mayInTenant(needs))} current=${current} chooser=${chooser}
      who=${me.name} detail=${status.namespace} controls=${account} onSignOut=${leave}>
      <${Standing} status=${status} />
      ${pageAt(segments, me, status)}
    <//>`;
}

function App() {
  const [current, [section]] = [session.use(), address.use().segments];
  if (section === "callback") return html`<${Callback} />`;
  return current ? html`<${Console} />` : html`<${TenantSignIn} />`;
}

render(html`<${App} />`, document.body);
