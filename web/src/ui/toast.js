// Short confirmations. Errors stay beside what failed instead.

import { html } from "../../vendor/view.min.js";
import { createStore } from "../lib/store.js";

const SHOWN_MS = 4000;
const shown = createStore(/** @type {{text: string} | null} */ (null));

/** @param {string} text */
export function toast(text) {
  const message = { text };
  shown.set(message);
  setTimeout(() => shown.get() === message && shown.set(null), SHOWN_MS);
}

export function Toasts() {
  const message = shown.use();
  return html`<div class="toasts" role="status">${message && html`<p key=${message}>${message.text}</p>`}</div>`;
}
