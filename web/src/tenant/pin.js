// Choosing which code a trigger calls: the latest, an alias, or a version.

import { html } from "../../vendor/view.min.js";
import { path } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { Field } from "../ui/fields.js";
import { api } from "./api.js";

/** @typedef {{alias?: string, version?: string}} Pinned */

/**
 * @param {string} name A function.
 * @returns {Promise<{versions: Api.Version[], aliases: Api.StoredAlias[]}>}
 */
export async function loadVersions(name) {
  /** @type {[Api.Version[], Api.StoredAlias[]]} */
  const [versions, aliases] = await Promise.all([
    api.get(path`/functions/${name}/versions`),
    api.get("/resources/functionaliases"),
  ]);
  return { versions, aliases: aliases.filter(({ spec }) => spec.functionName === name) };
}

/** @param {string} name A version's. */
export const shortName = (name) => name.slice(name.lastIndexOf("-") + 1);

/**
 * The API's fields for what `PinField` chose.
 * @param {string} choice
 */
export function pinOf(choice) {
  const [field, name] = choice.split(":");
  return { alias: "", version: "", ...(name && { [field]: name }) };
}

/**
 * The other way round.
 * @param {Pinned} pinned
 */
export const choiceOf = ({ alias, version }) => (alias ? `alias:${alias}` : version ? `version:${version}` : "");

/** @param {{fn: string, initial?: Pinned}} props */
export function PinField({ fn, initial }) {
  const { versions = [], aliases = [] } = useLoad(() => loadVersions(fn), [fn]).data ?? {};
  const { alias, version } = initial ?? {};
  /** @type {(names: (string | undefined)[]) => string[]} */
  const distinct = (names) => [...new Set(names.flatMap((name) => name || []))];
  const options = [
    ["", "The latest code"],
    ...distinct([alias, ...aliases.map((it) => it.metadata.name)]).map((name) => [`alias:${name}`, `Alias ${name}`]),
    ...distinct([version, ...versions.map((it) => it.name)]).map((name) => [`version:${name}`, `Version ${shortName(name)}`]),
  ];
  return html`<${Field} label="Calls go to" name="pin" options=${options} initial=${choiceOf({ alias, version })} />`;
}
