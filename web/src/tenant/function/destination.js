// What is told when an asynchronous call has ended: a function or a topic.

import { html, useState } from "../../../vendor/view.min.js";
import { Field, withValue } from "../../ui/fields.js";

const KINDS = [
  ["", "Nothing"],
  ["function", "Call a function"],
  ["topic", "Publish to a topic"],
];

/** @type {(destination?: Api.Destination) => Pair} Its kind and its name. */
const choiceOf = ({ function: called, topic } = {}) =>
  called ? ["function", called.name] : topic ? ["topic", topic.topic] : ["", ""];

/**
 * One that was left alone keeps what the form has no fields for, such as a topic's kind of queue.
 * @param {Record<string, string>} values
 * @param {string} field
 * @param {Api.Destination} [shown]
 */
export function enteredDestination(values, field, shown) {
  const [kind, name] = [values[field], values[`${field}Name`]?.trim()];
  const [shownKind, shownName] = choiceOf(shown);
  if (!kind) return undefined;
  if (kind === shownKind && name === shownName) return shown;
  return kind === "function" ? { function: { type: "name", name } } : { topic: { topic: name } };
}

/** @param {{when: string, field: string, initial?: Api.Destination}} props */
export function DestinationField({ when, field, initial }) {
  const [firstKind, firstName] = choiceOf(initial);
  const [kind, setKind] = useState(firstKind);
  return html`
    <div class="columns">
      <${Field} label="On ${when}" name=${field} options=${KINDS} initial=${firstKind} onChange=${withValue(setKind)} />
      ${kind ? html`<${Field} label="${kind === "topic" ? "Topic" : "Function"} on ${when}" name="${field}Name" required initial=${firstName} />` : html`<div />`}
    </div>`;
}
