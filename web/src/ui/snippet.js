import { html } from "../../vendor/view.min.js";
import { CopyButton } from "./button.js";
import { Output } from "./text.js";

/**
 * Code for the user to copy.
 * @param {{title: string, text: string}} props
 */
export const Snippet = ({ title, text }) => html`
  <div class="snippet">
    <div class="actions spread"><h3>${title}</h3><${CopyButton} text=${text} label="Copy: ${title}" /></div>
    <${Output} label=${title}>${text}<//>
  </div>`;
