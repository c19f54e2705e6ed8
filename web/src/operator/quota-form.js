import { html } from "../../vendor/view.min.js";
import { path } from "../lib/api.js";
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

/** @param {{namespace: string, quotas: Api.Quotas, saved: () => Promise<void>}} props */
export function QuotaForm({ namespace, quotas, saved }) {
  const fields = describeQuotas(quotas).map(({ name, title, limit, default: usual = limit }) => ({
    name,
    label: title,
    placeholder: `Default: ${quantity(name, usual)}`,
    initial: limit === usual ? "" : quantity(name, limit),
  }));
  /** @param {Record<string, string>} values */
  async function save(values) {
    const changed = fields.filter(({ name, initial }) => values[name].trim() !== initial);
    if (!changed.length) return;
    await api.patch(
      path`/tenants/${namespace}/quotas`,
      Object.fromEntries(changed.map(({ name }) => [name, values[name].trim() || null])),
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
