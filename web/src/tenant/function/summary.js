// A function's state and address, in the list and on its page.

import { html } from "../../../vendor/view.min.js";
import { path } from "../../lib/api.js";
import { CopyButton } from "../../ui/button.js";
import { Badge, Muted } from "../../ui/text.js";
import { api } from "../api.js";

/** @type {Record<Api.Function["state"], [Tone, string]>} */
const STATES = { ready: ["good", "Ready"], building: ["info", "Building"], failed: ["bad", "Failed"] };

/** @type {(name: string) => Promise<Api.Function>} */
export const describe = (name) => api.get(path`/functions/${name}`);

/** @param {{state?: Api.Function["state"], suspended: boolean}} props */
export function State({ state, suspended }) {
  const [tone, text] = suspended ? ["warn", "Suspended"] : state ? STATES[state] : ["plain", "Checking"];
  return html`<${Badge} tone=${tone}>${text}<//>`;
}

/**
 * The address under the tenant's prefix, which works whether the function is public or not.
 * @type {(route: string, namespace: string) => string}
 */
export function urlOf(route, namespace) {
  const prefix = `/${namespace.slice("fission-".length).slice(0, 12)}`;
  return `${location.origin}/fn${`${route}/`.startsWith(`${prefix}/`) ? "" : prefix}${route}`;
}

/** @param {{route?: string | null, namespace: string, short?: boolean}} props */
export function Url({ route, namespace, short }) {
  if (!route) return html`<${Muted}>No route<//>`;
  const url = urlOf(route, namespace);
  return html`<span class="url"><code>${short ? url.slice(location.origin.length) : url}</code><${CopyButton} text=${url} label="Copy the URL" /></span>`;
}
