// How a function's code is called, and what the server found out about that.

import { html } from "../../vendor/view.min.js";
import { ApiError } from "../lib/api.js";
import { createStore } from "../lib/store.js";
import { Notice } from "../ui/states.js";
import { LANGUAGES } from "./languages.js";

/** @type {Record<string, {about: string, languages?: string[]}>} Without `languages`, it is for all. */
const INTERFACES = {
  handler: { about: "a single function" },
  asgi: { about: "a Python app such as FastAPI", languages: ["python"] },
  wsgi: { about: "a Python app such as Flask or Django", languages: ["python"] },
  node: { about: "an app that takes (req, res)", languages: ["nodejs"] },
  fetch: { about: "an app that takes a Request", languages: ["nodejs"] },
  lambda: { about: "a handler for AWS Lambda", languages: ["python", "nodejs"] },
  rack: { about: "a Ruby app with a config.ru", languages: ["ruby"] },
  server: { about: "a command that listens on a port" },
  static: { about: "a folder of files" },
};
const FLAG = new RegExp(`--(language|interface|entrypoint|command)\\b(?: (${Object.keys(INTERFACES).join("|")})\\b)?`, "g");

/** @type {(language: string) => Pair[]} Those that fit a language, or all if it is not known. */
export const interfacesOf = (language) =>
  Object.entries(INTERFACES)
    .filter(([, { languages }]) => !language || !languages || languages.includes(language))
    .map(([name, { about }]) => [name, `${name}: ${about}`]);

/**
 * The server's questions name the flags of `meitner deploy`, which here are fields.
 * @param {unknown} error
 * @returns {never}
 */
export function throwNamingFields(error) {
  /** @type {(flag: string, name: string, value?: string) => string} */
  const field = (_, name, value) => `“${name[0].toUpperCase()}${name.slice(1)}${value ? `: ${value}` : ""}”`;
  if (error instanceof ApiError && error.status === 400) error.message = error.message.replace(FLAG, field);
  throw error;
}

/** The answer to this tab's last creation. Only that has the reason, which is not stored. */
export const lastCreated = createStore(/** @type {Api.Created | null} */ (null));

/** @param {{fn: Api.Function}} props */
export function Found({ fn }) {
  const created = lastCreated.use();
  if (created?.namespace !== fn.namespace || created.package !== fn.package) return null;
  const { language, version, interface: name, reason } = created.found;
  const inLanguage = name === "static" ? "" : `, in ${[LANGUAGES[language]?.title ?? language, version].join(" ").trim()}`;
  return html`
    <${Notice} tone="info" title="It runs as ${name}${inLanguage}">
      <p class="message">Because ${reason}. To run it another way, upload the zip again and choose how.</p>
    <//>`;
}
