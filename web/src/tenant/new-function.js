// Creating a function, from a template or from a zip.

import { html, useState } from "../../vendor/view.min.js";
import { useAction } from "../lib/hooks.js";
import { link, navigate } from "../lib/router.js";
import { Button } from "../ui/button.js";
import { Editor } from "../ui/editor.js";
import { Check, Checks, Field, Form } from "../ui/fields.js";
import { Page } from "../ui/shell.js";
import { Problem } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { api } from "./api.js";
import { ArchiveFields, formOf } from "./archive.js";
import { chosenMethods, LIFETIMES, METHODS, NAME, PUBLIC } from "./choices.js";
import { Element, LANGUAGES } from "./languages.js";

export function NewFunctionPage() {
  const [language, setLanguage] = useState("python");
  const [isZip, setIsZip] = useState(false);
  const [edited, setEdited] = useState(/** @type {Record<string, string>} */ ({}));
  const code = edited[language] ?? LANGUAGES[language].template;

  const create = useAction(async (/** @type {Record<string, string>} */ values, /** @type {FormData} */ form) => {
    const { name, ttl, archive, entrypoint, buildcmd } = values;
    const [methods, isPublic] = [chosenMethods(form), "public" in values];
    const fields = isZip
      ? formOf({ name, language, ttl, methods: methods.join(), public: String(isPublic), entrypoint, buildcmd, archive })
      : { name, language, ttl, methods, public: isPublic, code };
    await api.post("/functions", fields);
    toast(`Created ${name}`);
    navigate(link("functions", name));
  });

  /** @param {string} name */
  const languageChoice = (name) => html`
    <label class="choice">
      <input type="radio" name="language" aria-label=${LANGUAGES[name].title} checked=${name === language} onChange=${() => setLanguage(name)} />
      <${Element} language=${name} />${LANGUAGES[name].title}
    </label>`;
  /** @type {(title: string, value: boolean) => View} */
  const sourceChoice = (title, value) =>
    html`<label><input type="radio" name="source" checked=${value === isZip} onChange=${() => setIsZip(value)} />${title}</label>`;

  return html`
    <${Page} title="New function" parent=${["functions", "Functions"]}>
      <${Form} class="stack narrow" onSubmit=${create.run}>
        <div class="card padded stack">
          <${Field} label="Name" name="name" placeholder="hello" maxlength="57" ...${NAME} />
          <fieldset class="field"><legend>Language</legend><div class="choices">${Object.keys(LANGUAGES).map(languageChoice)}</div></fieldset>
        </div>
        <section class="card panel">
          <header>
            <h2>Code</h2>
            <div class="segments" role="radiogroup" aria-label="Source">${sourceChoice("Template", false)}${sourceChoice("Zip", true)}</div>
          </header>
          ${
            isZip
              ? html`<div class="padded"><${ArchiveFields} language=${language} /></div>`
              : html`<${Editor} language=${language} value=${code} onChange=${(/** @type {string} */ text) => setEdited({ ...edited, [language]: text })} />`
          }
        </section>
        <div class="card padded stack">
          <${Checks} label="Methods" name="methods" options=${METHODS} initial=${["GET", "POST"]} />
          <${Check} ...${PUBLIC} />
          <${Field} label="Expires" name="ttl" options=${LIFETIMES} hint="When it expires, it is deleted." />
        </div>
        <${Problem} error=${create.error} title="The function was not created" />
        <div class="actions end">
          <a class="button" href=${link()}>Cancel</a>
          <${Button} type="submit" kind="primary" busy=${create.busy}>Create function<//>
        </div>
      <//>
    <//>`;
}
