// What stands in for content that is missing: it is loading, it failed, or there is none.

import { html } from "../../vendor/view.min.js";
import { Button } from "./button.js";
import { Icon } from "./icon.js";

/** @param {{tone: Tone, title?: string, action?: View, children?: View}} props */
export const Notice = ({ tone, title, action, children }) => html`
  <div class="notice ${tone}" role=${tone === "bad" ? "alert" : "status"}>
    <${Icon} name=${tone === "good" ? "check" : tone === "info" ? "info" : "alert"} />
    <div>${title && html`<strong>${title}</strong>`}${children}</div>
    ${action}
  </div>`;

/** @param {{error?: Error, title?: string, action?: View}} props */
export const Problem = ({ error, title, action }) =>
  error && html`<${Notice} tone="bad" title=${title} action=${action}><p class="message">${error.message}</p><//>`;

/** @param {{icon: import("./icon.js").IconName, title: string, action?: View, children?: View}} props */
export const Empty = ({ icon, title, action, children }) => html`
  <div class="card empty">
    <span class="emblem"><${Icon} name=${icon} /></span>
    <h2>${title}</h2>
    <p>${children}</p>
    ${action}
  </div>`;

export const Skeleton = () => html`<div class="skeleton" role="status" aria-label="Loading"><i /><i /><i /></div>`;

/**
 * Draws what was loaded, once it has been.
 * @template T
 * @param {{from: import("../lib/hooks.js").Loading<T>, children: (data: T) => View}} props
 */
export function Loaded({ from: { data, error, reload }, children }) {
  const title = data === undefined ? "This could not be loaded" : "This may be out of date";
  return html`
    <${Problem} error=${error} title=${title} action=${html`<${Button} onClick=${reload}>Try again<//>`} />
    ${data === undefined ? !error && html`<${Skeleton} />` : children(data)}`;
}
