// Modal dialogs. The browser's own keeps the focus inside, and closes on Escape.

import { html, useId, useLayoutEffect, useRef } from "../../vendor/view.min.js";
import { useAction } from "../lib/hooks.js";
import { createStore } from "../lib/store.js";
import { Button, copy, IconButton } from "./button.js";
import { Field, Form } from "./fields.js";
import { Problem } from "./states.js";

const opened = createStore(/** @type {{view: View} | null} */ (null));

/** @param {View} view A dialog, which takes the place of any that is open. */
export const openDialog = (view) => opened.set({ view });
export const closeDialog = () => opened.set(null);
addEventListener("popstate", closeDialog);

export function Dialogs() {
  const dialog = opened.use();
  useLayoutEffect(() => closeDialog, []);
  return dialog && html`<div key=${dialog}>${dialog.view}</div>`;
}

/** @param {{title: string, wide?: boolean, children: View}} props */
export function Dialog({ title, wide, children }) {
  const [id, element] = [useId(), useRef(/** @type {HTMLDialogElement | null} */ (null))];
  useLayoutEffect(() => {
    const [dialog, self] = [element.current, opened.get()];
    dialog?.addEventListener("close", () => opened.get() === self && closeDialog());
    dialog?.showModal();
    // This gives the focus back to what had it.
    return () => dialog?.close();
  }, []);
  return html`
    <dialog ref=${element} class=${wide ? "wide" : ""} aria-labelledby=${id}>
      <h2 id=${id}>${title}</h2>
      ${children}
      <${IconButton} icon="close" label="Close" onClick=${closeDialog} />
    </dialog>`;
}

/**
 * Closes when `onSubmit` has succeeded, and shows why if it has not.
 * @param {{title: string, verb: string, danger?: boolean, wide?: boolean, onSubmit: import("./fields.js").Submit, children: View}} props
 */
export function FormDialog({ title, verb, danger, wide, onSubmit, children }) {
  const submit = useAction(async (/** @type {Record<string, string>} */ values, /** @type {FormData} */ form) => {
    const self = opened.get();
    await onSubmit(values, form);
    if (opened.get() === self) closeDialog();
  });
  return html`
    <${Dialog} title=${title} wide=${wide}>
      <${Form} class="stack" onSubmit=${submit.run}>
        ${children}
        <${Problem} error=${submit.error} />
        <div class="actions end">
          <${Button} onClick=${closeDialog}>Cancel<//>
          <${Button} type="submit" kind=${danger ? "danger" : "primary"} busy=${submit.busy}>${verb}<//>
        </div>
      <//>
    <//>`;
}

/**
 * Asks before something that takes something away.
 * @param {{title: string, text: string, verb: string, typed?: string, act: () => Promise<unknown>}} question With
 *   `typed`, the user must type that text.
 */
export function confirm({ title, text, verb, typed, act }) {
  /** @type {import("./fields.js").Submit} */
  function submit({ confirmation }) {
    if (confirmation?.trim() !== typed) throw new Error(`That is not ${typed}.`);
    return act();
  }
  openDialog(html`
    <${FormDialog} title=${title} verb=${verb} danger onSubmit=${submit}>
      <p class="message">${text}</p>
      ${typed && html`<${Field} label="Type ${typed} to confirm" name="confirmation" class="mono" required />`}
    <//>`);
}

/** @type {(title: string, token: string) => void} */
export const showToken = (title, token) =>
  openDialog(html`
    <${Dialog} title=${title}>
      <div class="stack">
        <${Field} label="Token" class="mono" multiline readonly rows="2" value=${token}
          hint="Copy it now. Only its hash is kept, so it cannot be shown again." />
        <div class="actions end">
          <${Button} icon="copy" onClick=${() => copy(token)}>Copy<//>
          <${Button} kind="primary" onClick=${closeDialog}>Done<//>
        </div>
      </div>
    <//>`);
