// Creating a function, from a template or from a zip.

import { html, useState } from "../../vendor/view.min.js";
import { useAction } from "../lib/hooks.js";
import { link, navigate } from "../lib/router.js";
import { Button } from "../ui/button.js";
import { Editor } from "../ui/editor.js";
import { Check, Checks, Field, Form } from "../ui/fields.js";
import { Icon } from "../ui/icon.js";
import { Page } from "../ui/shell.js";
import { Problem } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { api } from "./api.js";
import { ArchiveFields, formOf } from "./archive.js";
import { chosenMethods, LIFETIMES, METHODS, NAME, PUBLIC } from "./choices.js";
import { lastCreated, throwNamingFields } from "./interfaces.js";
import { Element, LANGUAGES } from "./languages.js";

export function NewFunctionPage() {
  const [chosen, setChosen] = useState("");
  const [isZip, setIsZip] = useState(false);
  const [edited, setEdited] = useState(/** @type {Record<string, string>} */ ({}));
  // A zip's is left to the server until one is chosen.
  const language = chosen || (isZip ? "" : "python");
  const code = edited[language] ?? LANGUAGES[language]?.template;

  const create = useAction(async (/** @type {Record<string, string>} */ values, /** @type {FormData} */ form) => {
    const { name, ttl, archive, entrypoint, command, buildcmd } = values;
    const isPublic = "public" in values;
    const ofZip = { archive, interface: values.interface, entrypoint, command, buildcmd };
    const fields = isZip
      ? formOf({ name, language, ttl, methods: form.getAll("methods").join(), public: String(isPublic), ...ofZip })
      : { name, language, ttl, methods: chosenMethods(form), public: isPublic, code };
    lastCreated.set(await api.post("/functions", fields).catch(throwNamingFields));
    toast(`Created ${name}`);
    navigate(link("functions", name));
  });

  /** @param {string} name Empty for none. */
  function languageChoice(name) {
    const title = LANGUAGES[name]?.title ?? "Automatic";
    return html`
      <label class="choice" key=${name}>
        <input type="radio" name="language" aria-label=${title} checked=${name === language} onChange=${() => setChosen(name)} />
        ${name ? html`<${Element} language=${name} />` : html`<span class="element"><${Icon} name="function" /></span>`}${title}
      </label>`;
  }
  const languages = [...(isZip ? [""] : []), ...Object.keys(LANGUAGES)];
  /** @type {(title: string, value: boolean) => View} */
  const sourceChoice = (title, value) =>
    html`<label><input type="radio" name="source" checked=${value === isZip} onChange=${() => setIsZip(value)} />${title}</label>`;

  return html`
    <${Page} title="New function" parent=${["functions", "Functions"]}>
      <${Form} class="stack narrow" onSubmit=${create.run}>
        <div class="card padded stack">
          <${Field} label="Name" name="name" placeholder="hello" maxlength="57" ...${NAME} />
          <fieldset class="field"><legend>Language</legend><div class="choices">${languages.map(languageChoice)}</div></fieldset>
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
          <${Checks} key=${isZip} label="Methods" name="methods" options=${METHODS} initial=${isZip ? [] : ["GET", "POST"]}
            hint=${isZip && "With none ticked, an app gets all of them and a handler gets GET."} />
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
