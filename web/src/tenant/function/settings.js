// A function's settings. Each card is one request, so it is saved whole or not at all.

import { html, useState } from "../../../vendor/view.min.js";
import { path } from "../../lib/api.js";
import { dateTime } from "../../lib/format.js";
import { useAction, useLoad } from "../../lib/hooks.js";
import { link, navigate } from "../../lib/router.js";
import { Button } from "../../ui/button.js";
import { confirm } from "../../ui/dialog.js";
import { Check, Checks, Field, Form, Pairs, uniquePairs } from "../../ui/fields.js";
import { Loaded, Problem } from "../../ui/states.js";
import { toast } from "../../ui/toast.js";
import { api } from "../api.js";
import { chosenMethods, LIFETIMES, METHODS, PUBLIC } from "../choices.js";
import { PinField, pinOf } from "../pin.js";

/** @import { Submit } from "../../ui/fields.js" */

/** @param {{title: string, about: View, save: Submit, saved: () => Promise<void>, children: View}} props */
function Setting({ title, about, save, saved, children }) {
  const submit = useAction(async (/** @type {Record<string, string>} */ values, /** @type {FormData} */ form) => {
    await save(values, form);
    await saved();
    toast(`${title} saved`);
  });
  return html`
    <${Form} class="card setting" aria-label=${title} onSubmit=${submit.run}>
      <div><h2>${title}</h2><p class="muted">${about}</p></div>
      <div class="stack">
        ${children}
        <${Problem} error=${submit.error} />
        <div class="actions end"><${Button} type="submit" busy=${submit.busy}>Save<//></div>
      </div>
    <//>`;
}

/**
 * A Function's `invocation`, of the fields that are filled in.
 * @param {string[]} fields
 */
function retries(...fields) {
  const [attempts, backoffBase, backoffCap, maxAge] = fields.map((text) => text.trim() || undefined);
  const hasRetry = attempts ?? backoffBase ?? backoffCap;
  return { retry: hasRetry && { maxAttempts: attempts && Number(attempts), backoffBase, backoffCap }, maxAge };
}

/** @param {string} name */
const confirmDeletion = (name) =>
  confirm({
    title: `Delete ${name}?`,
    text: "Its code, versions, routes and schedules go with it. This cannot be undone.",
    verb: "Delete",
    typed: name,
    async act() {
      await api.delete(path`/functions/${name}`);
      toast(`Deleted ${name}`);
      navigate(link());
    },
  });

/** @param {import("./page.js").TabProps} props */
export function Settings({ fn, reload }) {
  const [env, setEnv] = useState(Object.entries(fn.env));
  const secrets = useLoad(() => api.get("/secrets"), []);
  /** @param {object} settings */
  const patch = (settings) => api.patch(path`/functions/${fn.name}`, settings);
  /** @type {Record<string, Submit>} */
  const save = {
    access: (values, form) =>
      patch({ route: values.route.trim(), methods: chosenMethods(form), public: "public" in values, ...pinOf(values.pin) }),
    queue: ({ mode = "", attempts, base, cap, age }) =>
      patch({ invocation_mode: fn.route ? mode : undefined, invocation: retries(attempts, base, cap, age) }),
    runtime: ({ timeout, entrypoint }) => api.put(path`/functions/${fn.name}/timeout`, { timeout: Number(timeout), entrypoint }),
    env: () => patch({ env: uniquePairs(env) }),
    secrets: (_, form) => secrets.data && patch({ secrets: form.getAll("secrets") }),
    expiry: ({ ttl }) => ttl === "kept" || patch({ ttl }),
  };

  /** @param {Api.Secret[]} all */
  const secretChoices = (all) =>
    all.length
      ? html`<${Checks} label="It can read" name="secrets" options=${all.map(({ name }) => name)} initial=${fn.secrets} />`
      : html`<p class="muted">You have no secrets yet. <a href=${link("secrets")}>Create one</a>.</p>`;
  const lifetimes = fn.expires_at ? [["kept", dateTime(fn.expires_at)], ...LIFETIMES] : LIFETIMES;
  return html`
    <div class="stack narrow">
      <${Setting} title="Access" about="Where it answers, and to whom. Paths below the route reach it too." save=${save.access} saved=${reload}>
        <${Field} label="Route" name="route" class="mono" maxlength="512" initial=${fn.route ?? ""} hint="If empty, it gets the default." />
        <${Checks} label="Methods" name="methods" options=${[...new Set([...METHODS, ...fn.methods])]} initial=${fn.methods} />
        <${PinField} fn=${fn.name} initial=${fn} />
        <${Check} ...${PUBLIC} initial=${fn.public} />
      <//>
      <${Setting} title="Runtime" about="A new entrypoint is tried first, and refused if it does not load." save=${save.runtime} saved=${reload}>
        <div class="columns">
          <${Field} label="Timeout, in seconds" name="timeout" type="number" min="1" max="86400" required initial=${fn.timeout} />
          <${Field} label="Entrypoint" name="entrypoint" class="mono" maxlength="256" initial=${fn.entrypoint} />
        </div>
      <//>
      <${Setting} title="Variables" about="Its environment. Anyone who signs in can read these, so keep passwords in secrets." save=${save.env} saved=${reload}>
        <${Pairs} noun="variable" pairs=${env} onChange=${setEnv} />
      <//>
      <${Setting} title="Secrets" about=${html`Each key is a file: <code>/secrets/${fn.namespace}/NAME/KEY</code>`} save=${save.secrets} saved=${reload}>
        <${Loaded} from=${secrets}>${secretChoices}<//>
      <//>
      <${Setting} title="Asynchronous calls" about="They are answered at once, and tried until they succeed. Each wait is twice the last." save=${save.queue} saved=${reload}>
        <div class="columns">
          <${Field} label="Attempts" name="attempts" type="number" min="1" max="100" placeholder="3" initial=${fn.invocation?.retry?.maxAttempts} />
          <${Field} label="First wait" name="base" placeholder="1s" initial=${fn.invocation?.retry?.backoffBase} />
        </div>
        <div class="columns">
          <${Field} label="Longest wait" name="cap" placeholder="5m" initial=${fn.invocation?.retry?.backoffCap} />
          <${Field} label="Give up after" name="age" placeholder="6h" initial=${fn.invocation?.maxAge} />
        </div>
        <${Check} name="mode" value="async" label="Queue every call" hint="Also those to the route that do not ask for it." initial=${fn.invocation_mode === "async"} />
      <//>
      <${Setting} title="Expiry" about="When it expires, it is deleted." save=${save.expiry} saved=${reload}>
        <${Field} key=${fn.expires_at} label="Expires" name="ttl" options=${lifetimes} />
      <//>
      <section class="card setting risky">
        <div><h2>Delete</h2><p class="muted">Removes the function with its code, versions, routes and schedules.</p></div>
        <div class="actions end"><${Button} kind="danger" icon="trash" onClick=${() => confirmDeletion(fn.name)}>Delete function<//></div>
      </section>
    </div>`;
}
