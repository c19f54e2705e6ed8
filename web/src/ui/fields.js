// Forms and their fields.

import { html, useId } from "../../vendor/view.min.js";
import { Button, IconButton } from "./button.js";

/** @typedef {Record<string, string>} Values A form's fields by name. A box that is not ticked is left out. */
/** @typedef {(values: Values, form: FormData) => unknown} Submit */

/** For text that is no prose. */
export const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: false };

/** @param {{onSubmit: Submit, children: View}} props */
export function Form({ onSubmit, children, ...rest }) {
  /** @param {On<HTMLFormElement>} event */
  function submit(event) {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    onSubmit(/** @type {Values} */ (Object.fromEntries(form)), form);
  }
  return html`<form onSubmit=${submit} ...${rest}>${children}</form>`;
}

/**
 * A labelled input; with `options`, a select, which starts at `initial`.
 * @param {{label: string, hint?: View, options?: (string | Pair)[], initial?: string | number, multiline?: boolean}} props
 */
export function Field({ label, hint, options, initial, multiline, ...rest }) {
  const id = useId();
  const control = { id, "aria-describedby": hint ? `${id}-hint` : undefined, ...rest };
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      ${
        options
          ? html`<select ...${control}><${Options} options=${options} initial=${initial} /></select>`
          : html`<${multiline ? "textarea" : "input"} defaultValue=${initial} ...${VERBATIM} ...${control} />`
      }
      ${hint && html`<p class="hint" id="${id}-hint">${hint}</p>`}
    </div>`;
}

/** @param {{options: (string | Pair)[], initial?: string | number}} props Each option is a text, or a value and its text. */
export const Options = ({ options, initial }) =>
  options
    .map((option) => (typeof option === "string" ? [option, option] : option))
    .map(([value, text]) => html`<option key=${value} value=${value} selected=${value === initial}>${text}</option>`);

/** @param {{label: string, hint?: string, initial?: boolean}} props */
export const Check = ({ label, hint, initial, ...rest }) => html`
  <label class="check">
    <input type="checkbox" defaultChecked=${initial} ...${rest} />
    <span>${label}${hint && html`<small>${hint}</small>`}</span>
  </label>`;

/** @param {{label: string, name: string, options: string[], initial: string[], hint?: View}} props */
export const Checks = ({ label, name, options, initial, hint }) => html`
  <fieldset class="field">
    <legend>${label}</legend>
    <div class="checks">
      ${options.map((it) => html`<${Check} key=${it} label=${it} name=${name} value=${it} initial=${initial.includes(it)} />`)}
    </div>
    ${hint && html`<p class="hint">${hint}</p>`}
  </fieldset>`;

/** @type {(take: (value: string) => void) => (event: On<HTMLInputElement>) => void} */
export const withValue = (take) => (event) => take(event.currentTarget.value);

/**
 * A list of names and values that can be edited.
 * @param {{noun: string, pairs: Pair[], onChange: (pairs: Pair[]) => void}} props
 */
export function Pairs({ noun, pairs, onChange }) {
  /** @type {(pair: Pair, index: number) => View} */
  const row = ([name, value], index) => html`
    <div class="pair">
      <input aria-label="Name of ${noun} ${index + 1}" placeholder="Name" class="mono" ...${VERBATIM} required=${value !== ""}
        value=${name} onInput=${withValue((name) => onChange(pairs.with(index, [name, value])))} />
      <textarea aria-label="Value of ${noun} ${index + 1}" placeholder="Value" class="mono" rows="1" ...${VERBATIM}
        value=${value} onInput=${withValue((value) => onChange(pairs.with(index, [name, value])))} />
      <${IconButton} icon="close" label="Remove ${noun} ${index + 1}" onClick=${() => onChange(pairs.toSpliced(index, 1))} />
    </div>`;
  return html`
    <div class="pairs">
      ${pairs.map(row)}
      <${Button} kind="quiet" icon="plus" onClick=${() => onChange([...pairs, ["", ""]])}>Add ${noun}<//>
    </div>`;
}

/**
 * The pairs that have a name, as an object.
 * @param {Pair[]} pairs
 */
export function uniquePairs(pairs) {
  const named = pairs.map(([name, value]) => [name.trim(), value]).filter(([name]) => name);
  const twice = named.find(([name], index) => named.findIndex(([other]) => other === name) !== index);
  if (twice) throw new Error(`${twice[0]} is given twice.`);
  return Object.fromEntries(named);
}
