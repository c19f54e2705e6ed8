import { html } from "../../vendor/view.min.js";
import { path } from "../lib/api.js";
import { useChanges } from "../lib/changes.js";
import { FormDialog } from "../ui/dialog.js";
import { Field } from "../ui/fields.js";
import { describeQuotas } from "../ui/quotas.js";
import { toast } from "../ui/toast.js";
import { api } from "./api.js";

/**
 * A limit as a Kubernetes quantity, such as `2Gi` or `500m`.
 * @type {(name: string, limit: number) => string}
 */
function quantity(name, limit) {
  if (name.endsWith("_millis")) return limit % 1000 ? `${limit}m` : `${limit / 1000}`;
  const power = name.endsWith("_bytes") && limit ? ([4, 3, 2, 1].find((it) => limit % 1024 ** it === 0) ?? 0) : 0;
  return `${limit / 1024 ** power}${["", "Ki", "Mi", "Gi", "Ti"][power]}`;
}

/**
 * What the form has for each quota: nothing for one at its default.
 * @param {{quotas: Api.Quotas}} tenant
 */
const overridesOf = ({ quotas }) =>
  Object.fromEntries(
    describeQuotas(quotas).map(({ name, limit, default: usual = limit }) => [name, limit === usual ? "" : quantity(name, limit)]),
  );

/** @param {{namespace: string, quotas: Api.Quotas, saved: () => Promise<void>}} props */
export function QuotaForm({ namespace, quotas, saved }) {
  const route = path`/tenants/${namespace}`;
  const [changes, overrides] = [useChanges(api, route, overridesOf), overridesOf({ quotas })];
  const fields = describeQuotas(quotas).map(({ name, title, limit, default: usual = limit }) => ({
    name,
    label: title,
    placeholder: `Default: ${quantity(name, usual)}`,
    initial: overrides[name],
  }));
  /** @param {Record<string, string>} values */
  async function save(values) {
    const entered = Object.fromEntries(fields.map(({ name }) => [name, values[name].trim()]));
    await changes.save({ quotas }, entered, (api, changed) =>
      api.patch(`${route}/quotas`, Object.fromEntries(Object.entries(changed).map(([name, limit]) => [name, limit || null]))),
    );
    await saved();
    toast("Quotas saved");
  }
  return html`
    <${FormDialog} title="Change quotas" verb="Save" wide onSubmit=${save}>
      <p class="muted">Empty a field to go back to its default. Write sizes as 512Mi or 4Gi, and CPU as 2 or 500m.</p>
      <div class="columns">${fields.map((field) => html`<${Field} ...${field} />`)}</div>
    <//>`;
}
