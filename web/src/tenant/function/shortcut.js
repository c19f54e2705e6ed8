import { useLayoutEffect } from "../../../vendor/view.min.js";

export const MODIFIER = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";

/**
 * Acts on a key that is pressed with Ctrl or ⌘, anywhere on the page but in a dialog.
 * @param {string} key
 * @param {() => void} act
 */
export function useShortcut(key, act) {
  useLayoutEffect(() => {
    /** @param {KeyboardEvent} event */
    function press(event) {
      if (event.key !== key || !(event.ctrlKey || event.metaKey) || event.altKey || document.querySelector("dialog[open]"))
        return;
      event.preventDefault();
      act();
    }
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });
}
