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

/** @typedef {{url?: string | null, route?: string | null, namespace: string}} Address */

/** @param {string} host */
const isLocal = (host) => /(^|\.)localhost$|^127\.|^\[::1\]$/.test(host);

/**
 * A public function's own URL, if that leads to it from this machine. Otherwise the address under the tenant's prefix, which
 * works whether the function is public or not.
 * @param {Address} address
 */
export function urlOf({ url, route, namespace }) {
  if (url && (isLocal(location.hostname) || !isLocal(new URL(url).hostname))) return url;
  const prefix = `/${namespace.slice("fission-".length).slice(0, 12)}`;
  return `${location.origin}/fn${`${route ?? ""}/`.startsWith(`${prefix}/`) ? "" : prefix}${route ?? ""}`;
}

/** @param {Address & {short?: boolean}} props */
export function Url({ short, ...address }) {
  if (!address.route) return html`<${Muted}>No route<//>`;
  const url = urlOf(address);
  const text = short ? url.replace(`${location.origin}/`, "/").replace(/^https?:\/\//, "") : url;
  return html`<span class="url"><code>${text}</code><${CopyButton} text=${url} label="Copy the URL" /></span>`;
}
