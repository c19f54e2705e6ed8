import { html } from "../../vendor/view.min.js";
import { Icon } from "./icon.js";
import { toast } from "./toast.js";

/** @import { IconName } from "./icon.js" */

/**
 * A busy button is not disabled, which would take the focus from it.
 * @param {{kind?: "primary" | "danger" | "quiet", icon?: IconName, busy?: boolean, children?: View}} props
 */
export const Button = ({ kind, icon, busy, children, ...rest }) => html`
  <button type="button" class="button ${kind ?? ""}" aria-disabled=${busy} ...${rest}>
    ${busy ? html`<span class="spinner" />` : icon && html`<${Icon} name=${icon} />`}${children}
  </button>`;

/** @param {{icon: IconName, label: string}} props */
export const IconButton = ({ icon, label, ...rest }) => html`
  <button type="button" class="button quiet square" aria-label=${label} title=${label} ...${rest}><${Icon} name=${icon} /></button>`;

/** @param {string} text */
export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    toast("Copied");
  } catch {
    // That clipboard is only for pages that came over HTTPS or from localhost.
    /** @param {ClipboardEvent} event */
    const fill = (event) => {
      event.preventDefault();
      event.clipboardData?.setData("text/plain", text);
    };
    document.addEventListener("copy", fill);
    toast(document.execCommand("copy") ? "Copied" : "This browser would not copy it");
    document.removeEventListener("copy", fill);
  }
}

/** @param {{text: string, label: string}} props */
export const CopyButton = ({ text, label }) => html`<${IconButton} icon="copy" label=${label} onClick=${() => copy(text)} />`;
