import { html } from "../../vendor/view.min.js";
import { useLoad } from "../lib/hooks.js";
import { Quotas } from "../ui/quotas.js";
import { Page } from "../ui/shell.js";
import { Loaded } from "../ui/states.js";
import { Usage } from "../ui/usage.js";
import { api } from "./api.js";

export function UsagePage() {
  const usage = useLoad(
    () => api.get("/usage?period=day"),
    [],
    () => 30_000,
  );
  return html`
    <${Page} title="Usage" lead="What your functions have used, and how much room is left. Days are in UTC.">
      <${Usage} api=${api} breakdown=${{ field: "function", title: "Function" }} />
      <h2 class="section">Quota</h2>
      <${Loaded} from=${usage}>${(/** @type {Api.Usage} */ { quotas }) => html`<${Quotas} quotas=${quotas} />`}<//>
    <//>`;
}
