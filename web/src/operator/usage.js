import { html } from "../../vendor/view.min.js";
import { useLoad } from "../lib/hooks.js";
import { link } from "../lib/router.js";
import { Page } from "../ui/shell.js";
import { Usage } from "../ui/usage.js";
import { api } from "./api.js";

export function UsagePage() {
  const tenants = useLoad(/** @returns {Promise<Api.Tenant[]>} */ () => api.get("/tenants"), []).data;
  /** @param {string} namespace */
  function cell(namespace) {
    const tenant = tenants?.find((it) => it.namespace === namespace);
    if (tenants && !tenant) return html`<div>${namespace}<small>No longer a tenant</small></div>`;
    return html`<div><a href=${link("tenants", namespace)}>${namespace}</a><small class="message">${tenant?.subject}</small></div>`;
  }
  return html`
    <${Page} title="Usage" lead="Of every tenant, deleted ones too. Days are in UTC.">
      <${Usage} api=${api} breakdown=${{ field: "namespace", title: "Tenant", cell }} />
    <//>`;
}
