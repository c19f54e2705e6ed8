// Choosing a zip, with what its check found beside it.

import { html, useState } from "../../vendor/view.min.js";
import { bytes, plural } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { Field, withValue } from "../ui/fields.js";
import { Icon } from "../ui/icon.js";
import { Notice, Problem } from "../ui/states.js";
import { api } from "./api.js";
import { LANGUAGES } from "./languages.js";

const MAX_ROWS = 200;

/**
 * @param {Record<string, string | File>} fields Empty ones are left out, so that the server's defaults hold.
 */
export function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) form.append(name, value);
  return form;
}

/**
 * The fields `archive`, `entrypoint` and `buildcmd` of a form.
 * @param {{language: string, entrypoint?: string, buildcmd?: string}} props The last two are those of a function that exists.
 */
export function ArchiveFields({ language, entrypoint: current, buildcmd }) {
  const [archive, setArchive] = useState(/** @type {File | undefined} */ (undefined));
  const [entrypoint, setEntrypoint] = useState(current ?? "");
  const { entrypoint: usual = "", isLinted = false } = LANGUAGES[language] ?? {};
  // Node.js has no one default: it may be what `package.json` names.
  const checked = entrypoint.trim() || current || (language === "nodejs" ? "" : usual);
  const lint = useLoad(
    /** @returns {Promise<Api.Lint | null>} */
    async () => (archive && isLinted ? api.post("/ai/lint-archive", formOf({ archive, language, entrypoint: checked })) : null),
    [archive, language, checked],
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
    if (!isLinted) return html`<p class="muted">This language is checked when it is built or run.</p>`;
    if (!archive)
      return html`<p class="muted">Choose a zip, and each of its files is checked for syntax errors. Nothing is run.</p>`;
    if (lint.error) return html`<${Problem} error=${lint.error} title="The zip could not be checked" />`;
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
        <${Field} label="Entrypoint" name="entrypoint" class="mono" maxlength="256" initial=${current} placeholder=${current || usual}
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
