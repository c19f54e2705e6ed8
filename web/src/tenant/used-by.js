import { html } from "../../vendor/view.min.js";
import { link } from "../lib/router.js";
import { Muted } from "../ui/text.js";

/**
 * The functions that have something, each as a link to its settings.
 * @param {{functions: string[], otherwise?: string}} props
 */
export const UsedBy = ({ functions, otherwise = "No function" }) =>
  functions.length
    ? html`<span class="actions">${functions.map((name) => html`<a href=${link("functions", name, "settings")}>${name}</a>`)}</span>`
    : html`<${Muted}>${otherwise}<//>`;
