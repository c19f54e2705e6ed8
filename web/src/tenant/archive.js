// Choosing a zip, with what its check found beside it.

import { html, useState } from "../../vendor/view.min.js";
import { ApiError } from "../lib/api.js";
import { bytes, plural } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { Field, withValue } from "../ui/fields.js";
import { Icon } from "../ui/icon.js";
import { Notice, Problem } from "../ui/states.js";
import { api } from "./api.js";
import { interfacesOf } from "./interfaces.js";
import { LANGUAGES } from "./languages.js";

const MAX_ROWS = 200;
/** How the API refuses a zip in which it can parse no file. */
const NOTHING_TO_CHECK = /^the archive has no .* files to check$/;

/**
 * @param {Record<string, string | File>} fields Empty ones are left out, so that the server's defaults hold.
 */
export function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) form.append(name, value);
  return form;
}

/**
 * @param {Record<string, string | File>} fields
 * @returns {Promise<Api.Lint>}
 */
async function check(fields) {
  try {
    return await api.post("/ai/lint-archive", formOf(fields));
  } catch (error) {
    if (error instanceof ApiError && NOTHING_TO_CHECK.test(error.message)) return { ok: true, results: [] };
    throw error;
  }
}

/** @param {string} [now] */
const automatic = (now) => (now ? `Automatic (now ${now})` : "Automatic");

/**
 * The fields `archive`, `interface`, `entrypoint` and `buildcmd` of a form, and for a server `command`.
 * @param {{language: string, fn?: Api.Function, buildcmd?: string}} props The last two are of a function that exists. A new
 *   one's `language` may be empty, which leaves it to the server.
 */
export function ArchiveFields({ language, fn, buildcmd }) {
  const [archive, setArchive] = useState(/** @type {File | undefined} */ (undefined));
  const [entrypoint, setEntrypoint] = useState("");
  const [picked, setPicked] = useState("");
  const interfaces = interfacesOf(language);
  // The language may have changed since.
  const chosen = interfaces.some(([name]) => name === picked) ? picked : "";
  const expected = chosen || fn?.interface;
  const isLinted = chosen !== "static" && (LANGUAGES[language]?.isLinted ?? !fn);
  // Any other entrypoint is for the server to find, or is an app's, which may be a folder or come from the build.
  const handler = expected === "handler" ? entrypoint.trim() : "";
  const lint = useLoad(
    async () => (archive && isLinted ? check({ archive, ...(handler && { language, entrypoint: handler }) }) : null),
    [archive, isLinted, handler, handler && language],
  );

  /**
   * Or a zip that was mended and is chosen again would count as no change.
   * @param {On<HTMLInputElement>} event
   */
  function forget(event) {
    event.currentTarget.value = "";
    setArchive(undefined);
  }

  function verdict() {
    if (chosen === "static") return html`<p class="muted">A site's files are served as they are.</p>`;
    if (!isLinted) return html`<p class="muted">This language is checked when it is built or run.</p>`;
    if (!archive)
      return html`<p class="muted">Choose a zip, and each of its files is checked for syntax errors. Nothing is run.</p>`;
    if (lint.error) return html`<${Problem} error=${lint.error} title="The zip could not be checked" />`;
    if (lint.data?.results.length === 0)
      return html`<p class="muted" role="status">Nothing to check: it has no Python, JavaScript, PHP or Ruby files.</p>`;
    return lint.data
      ? html`<${Findings} lint=${lint.data} />`
      : html`<p class="actions" role="status"><span class="spinner" />Checking…</p>`;
  }
  return html`
    <div class="archive">
      <div class="stack">
        <label class="drop">
          <input type="file" name="archive" accept=".zip,application/zip" required aria-label="Zip file" onClick=${forget} onDrop=${forget}
            onChange=${(/** @type {On<HTMLInputElement>} */ event) => setArchive(event.currentTarget.files?.[0])} />
          <${Icon} name="upload" />
          <b>${archive?.name ?? "Choose a zip, or drop one here"}</b>
          <small>${archive ? bytes(archive.size) : "Dependencies that it declares are installed for you."}</small>
        </label>
        <${Field} label="Interface" name="interface" options=${[["", automatic(fn?.interface)], ...interfaces]} initial=${chosen}
          onChange=${withValue(setPicked)}
          hint=${fn ? "Automatic keeps what was once chosen, and otherwise goes by the files." : "How it is run. Automatic goes by the files."} />
        ${
          expected === "server" &&
          html`<${Field} label="Command" name="command" class="mono" maxlength="4096" initial=${fn?.command ?? ""} placeholder="Automatic"
            hint="What starts the server. If empty, the files tell." />`
        }
        <${Field} label="Entrypoint" name="entrypoint" class="mono" maxlength="256" placeholder=${automatic(fn?.entrypoint)}
          onChange=${withValue(setEntrypoint)} />
        <${Field} label="Build command" name="buildcmd" class="mono" maxlength="1024" placeholder="./build.sh"
          initial=${buildcmd} hint="Optional. It replaces the language's own build." />
      </div>
      <section class="lint stack" aria-label="Syntax check"><h3>Syntax check</h3>${verdict()}</section>
    </div>`;
}

/** @param {{lint: Api.Lint}} props */
function Findings({ lint: { results } }) {
  const [failed, passed] = [results.filter(({ ok }) => !ok), results.filter(({ ok }) => ok)];
  /** @param {Api.Lint["results"][number]} result */
  const row = ({ file, ok, output }) => html`
    <li class=${ok ? "passed" : "failed"}>
      <${Icon} name=${ok ? "check" : "close"} />
      <div><code>${file}</code><span class="unseen">${ok ? " passed" : " failed"}</span>${output && html`<pre>${output}</pre>`}</div>
    </li>`;
  return html`
    <${Notice} tone=${failed.length ? "warn" : "good"} title=${failed.length ? `${plural(failed.length, "problem")} found` : "No problems found"} />
    <ul tabindex="0" aria-label="Results">
      ${[...failed, ...passed].slice(0, MAX_ROWS).map(row)}
      ${results.length > MAX_ROWS && html`<li class="muted">and ${plural(results.length - MAX_ROWS, "other")}</li>`}
    </ul>`;
}
