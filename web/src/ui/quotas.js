import { html } from "../../vendor/view.min.js";
import { bytes, count } from "../lib/format.js";

/** @type {Record<string, string>} In the order in which they are shown. */
const TITLES = {
  functions: "Functions",
  packages: "Packages",
  http_triggers: "Routes",
  time_triggers: "Schedules",
  secrets: "Secrets",
  tokens: "API tokens",
  other_objects: "Objects of each other kind",
  storage_bytes: "Stored code",
  log_bytes: "Logs",
  state_bytes: "Keys and values",
  volume_bytes: "Volumes",
  pods: "Cells",
  cpu_requests_millis: "CPU requests",
  cpu_limits_millis: "CPU limits",
  memory_requests_bytes: "Memory requests",
  memory_limits_bytes: "Memory limits",
};

/** @param {Api.Quotas} quotas */
export function describeQuotas(quotas) {
  /** @param {number} millis */
  const cores = (millis) => `${millis / 1000} CPU`;
  return [...new Set([...Object.keys(TITLES), ...Object.keys(quotas)])]
    .filter((name) => name in quotas)
    .map((name) => {
      const format = name.endsWith("_bytes") ? bytes : name.endsWith("_millis") ? cores : count;
      return { name, title: TITLES[name] ?? name, format, ...quotas[name] };
    });
}

/** @param {{quotas: Api.Quotas}} props */
export const Quotas = ({ quotas }) => html`<ul class="card quotas">${describeQuotas(quotas).map(meter)}</ul>`;

/** @param {{used: number, limit: number}} props */
export function Meter({ used, limit }) {
  const share = used ? Math.min(1, used / limit) : 0;
  return html`<span class="meter"><i class=${share >= 1 ? "bad" : share >= 0.8 ? "warn" : ""} style=${{ width: `${100 * share}%` }} /></span>`;
}

/** @param {ReturnType<typeof describeQuotas>[number]} quota */
function meter({ title, format, used, limit, default: usual = limit }) {
  return html`
    <li>
      <span>${title}${usual !== limit && html` <small class="muted">default ${format(usual)}</small>`}</span>
      <span class="muted">${used === null ? "up to " : html`<b>${format(used)}</b> of `}${format(limit)}</span>
      ${used !== null && html`<${Meter} used=${used} limit=${limit} />`}
    </li>`;
}
