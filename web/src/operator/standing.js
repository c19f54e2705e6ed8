// How far the platform has come with a tenant.

import { html } from "../../vendor/view.min.js";
import { capitalised } from "../lib/format.js";
import { Badge } from "../ui/text.js";

/** @param {string} state A phase, or a part's state. */
export const toneOf = (state) => (state === "active" ? "good" : state === "failed" ? "bad" : "info");

/** @param {{tenant: Api.Tenant}} props */
export const Phase = ({ tenant: { phase, suspended } }) => html`
  <span class="actions">
    ${(!suspended || phase !== "active") && html`<${Badge} tone=${toneOf(phase)}>${capitalised(phase)}<//>`}
    ${suspended && html`<${Badge} tone="warn">Suspended<//>`}
  </span>`;
