// Small pieces of text with a meaning.

import { html } from "../../vendor/view.min.js";
import { dateTime, fromNow } from "../lib/format.js";
import { createStore } from "../lib/store.js";

const clock = createStore(0);
setInterval(() => document.hidden || clock.set(Date.now()), 1000);

/** @param {{tone: Tone, children: View}} props */
export const Badge = ({ tone, children }) => html`<span class="badge ${tone}">${children}</span>`;

/** @param {{status: number}} props */
export const HttpStatus = ({ status }) =>
  html`<${Badge} tone=${status >= 500 ? "bad" : status >= 400 ? "warn" : "good"}>${status}<//>`;

/** @param {{children?: View}} props */
export const Muted = ({ children = "—" }) => html`<span class="muted">${children}</span>`;

/** @param {{time?: string | null, otherwise?: string}} props */
export function When({ time, otherwise }) {
  clock.use();
  return time ? html`<time datetime=${time} title=${dateTime(time)}>${fromNow(time)}</time>` : html`<${Muted}>${otherwise}<//>`;
}

/**
 * Text as a program printed it. It can be scrolled, so it can be focused.
 * @param {{label: string, children: string}} props
 */
export const Output = ({ label, children }) =>
  html`<pre class="output" tabindex="0" role="group" aria-label=${label}>${children}</pre>`;

/** @param {{facts: [name: string, value: View][]}} props */
export const Facts = ({ facts }) =>
  html`<dl class="facts">${facts.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
