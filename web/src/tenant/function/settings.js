// A function's settings.

import { html, useState } from "../../../vendor/view.min.js";
import { path } from "../../lib/api.js";
import { dateTime } from "../../lib/format.js";
import { useLoad } from "../../lib/hooks.js";
import { link, navigate } from "../../lib/router.js";
import { Button } from "../../ui/button.js";
import { confirm } from "../../ui/dialog.js";
import { Check, Checks, Field, Pairs, uniquePairs } from "../../ui/fields.js";
import { Loaded } from "../../ui/states.js";
import { Facts } from "../../ui/text.js";
import { toast } from "../../ui/toast.js";
import { api } from "../api.js";
import { may } from "../rights.js";
import { chosenMethods, LIFETIMES, METHODS, PUBLIC } from "../choices.js";
import { choiceOf, PinField, pinOf } from "../pin.js";
import { DestinationField, enteredDestination } from "./destination.js";
import { FEATURE_FIELDS, featureCards } from "./features.js";
import { Setting } from "./setting.js";

/** @import { Card } from "./setting.js" */

/**
 * A Function's `invocation`, of the fields that are filled in.
 * @param {Record<string, any>} fields
 */
function invocationOf({ attempts, base, cap, age, onSuccess: [onSuccess], onFailure: [onFailure] }) {
  const retry = { maxAttempts: Number(attempts) || undefined, backoffBase: base || undefined, backoffCap: cap || undefined };
  return { retry: attempts || base || cap ? retry : undefined, maxAge: age || undefined, onSuccess, onFailure };
}

/** @param {string[]} names So that each is added or removed by itself. */
const asKeys = (names) => Object.fromEntries(names.map((name) => [name, true]));

/** @param {string} text Entries on lines of their own, or between commas. */
const entriesOf = (text) => text.split(/[\s,]+/).filter(Boolean);

/**
 * The form has no fields for the `others`, which are written back as they are. A new setting allows every header, or a
 * page could send neither JSON nor a token.
 * @param {Api.Function} fn
 */
function corsOf({ cors: { allowOrigins = [], allowCredentials = false, ...others } = { allowHeaders: ["*"] } }) {
  return { origins: asKeys(allowOrigins), credentials: allowCredentials, others };
}

/**
 * @param {Api.Function} fn
 * @param {boolean} hasSecrets Whether their list has been loaded.
 * @returns {Record<string, Card>}
 */
function cardsOf({ name, route }, hasSecrets) {
  const at = path`/functions/${name}`;
  return {
    ...featureCards(name),
    access: {
      stored: (fn) => ({ route: fn.route ?? "", methods: fn.methods.toSorted(), public: fn.public, pin: choiceOf(fn) }),
      entered: (values, form) => ({
        route: values.route.trim(),
        methods: chosenMethods(form).sort(),
        public: "public" in values,
        pin: values.pin,
      }),
      write: (api, { pin, ...changed }) => api.patch(at, { ...changed, ...(pin !== undefined && pinOf(pin)) }),
    },
    cors: {
      stored: corsOf,
      entered: (values, _, shown) => ({
        ...corsOf(shown),
        origins: asKeys(entriesOf(values.origins)),
        credentials: "credentials" in values,
      }),
      write(api, _, { origins, credentials, others }) {
        const allowOrigins = Object.keys(origins);
        return api.patch(at, { cors: allowOrigins.length ? { ...others, allowOrigins, allowCredentials: credentials } : {} });
      },
    },
    runtime: {
      stored: ({ timeout, entrypoint }) => ({ timeout, entrypoint }),
      entered: ({ timeout, entrypoint }) => ({ timeout: Number(timeout), entrypoint }),
      write: (api, { entrypoint }, { timeout }) => api.put(`${at}/timeout`, { timeout, entrypoint }),
    },
    variables: {
      stored: ({ env }) => ({ env }),
      entered: ({ pairs }) => ({ env: uniquePairs(JSON.parse(pairs)) }),
      write: (api, changed) => api.patch(at, changed),
    },
    secrets: {
      stored: ({ secrets, env_from_secrets = [] }) => ({ secrets: asKeys(secrets), variables: env_from_secrets }),
      entered: ({ variables }, form, shown) => ({
        secrets: asKeys(hasSecrets ? form.getAll("secrets").map(String) : shown.secrets),
        variables: entriesOf(variables),
      }),
      write: (api, { secrets, variables }) =>
        api.patch(at, { secrets: secrets && Object.keys(secrets), env_from_secrets: variables }),
    },
    queue: {
      stored: ({ invocation_mode: mode = "", invocation: { retry = {}, maxAge = "", onSuccess, onFailure } = {} }) => ({
        mode,
        attempts: String(retry.maxAttempts ?? ""),
        base: retry.backoffBase ?? "",
        cap: retry.backoffCap ?? "",
        age: maxAge,
        // In lists, so that each is compared as a whole.
        onSuccess: [onSuccess],
        onFailure: [onFailure],
      }),
      entered: ({ mode = "", attempts, base, cap, age, ...values }, _, { invocation }) => ({
        mode,
        attempts,
        base: base.trim(),
        cap: cap.trim(),
        age: age.trim(),
        onSuccess: [enteredDestination(values, "onSuccess", invocation?.onSuccess)],
        onFailure: [enteredDestination(values, "onFailure", invocation?.onFailure)],
      }),
      write: (api, { mode, ...changed }, all) =>
        api.patch(at, {
          invocation_mode: route ? mode : undefined,
          invocation: Object.keys(changed).length ? invocationOf(all) : undefined,
        }),
    },
    expiry: {
      stored: ({ expires_at }) => ({ expiry: expires_at ?? "" }),
      entered: ({ ttl }, _, shown) => ({ expiry: ttl === "kept" ? shown.expires_at : ttl }),
      write: (api, { expiry }) => api.patch(at, { ttl: expiry }),
    },
  };
}

/** @param {{initial: Record<string, string>}} props */
function Variables({ initial }) {
  const [pairs, setPairs] = useState(Object.entries(initial));
  return html`
    <${Pairs} noun="variable" pairs=${pairs} onChange=${setPairs} />
    <input type="hidden" name="pairs" value=${JSON.stringify(pairs)} />`;
}

/** @param {string} name */
const confirmDeletion = (name) =>
  confirm({
    title: `Delete ${name}?`,
    text: "Its code, versions, routes and schedules go with it. Its keys and its volume stay. This cannot be undone.",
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
  const secrets = useLoad(() => api.get("/secrets"), []);
  const cards = cardsOf(fn, secrets.data !== undefined);

  /** @type {Record<string, (shown: Api.Function) => View>} */
  const fields = {
    ...FEATURE_FIELDS,
    access: (shown) => html`
      <${Field} label="Route" name="route" class="mono" maxlength="512" initial=${shown.route ?? ""} hint="If empty, it gets the default." />
      <${Checks} label="Methods" name="methods" options=${[...new Set([...METHODS, ...shown.methods])]} initial=${shown.methods} />
      <${PinField} fn=${shown.name} initial=${shown} />
      <${Check} ...${PUBLIC} initial=${shown.public} />`,
    cors: ({ cors }) => html`
      <${Field} label="Origins" name="origins" class="mono" multiline rows="2" placeholder="https://example.com"
        initial=${cors?.allowOrigins?.join("\n")} hint="One on each line, or * for all. With none, the whole setting is removed." />
      <${Check} name="credentials" label="Allow credentials" hint="Their pages may send cookies. Not with *." initial=${cors?.allowCredentials} />`,
    runtime: (shown) => html`
      <${Facts} facts=${[["Interface", fn.interface], ...(fn.command ? [["Command", html`<code>${fn.command}</code>`]] : [])]} />
      <div class="columns">
        <${Field} label="Timeout, in seconds" name="timeout" type="number" min="1" max="86400" required initial=${shown.timeout} />
        <${Field} label="Entrypoint" name="entrypoint" class="mono" maxlength="256" initial=${shown.entrypoint} />
      </div>`,
    variables: (shown) => html`<${Variables} initial=${shown.env} />`,
    secrets(shown) {
      /** @param {Api.Secret[]} all */
      function choices(all) {
        const names = [...new Set([...all.map(({ name }) => name), ...shown.secrets])];
        return names.length
          ? html`<${Checks} label="It can read" name="secrets" options=${names} initial=${shown.secrets} />`
          : html`<p class="muted">You have no secrets yet. <a href=${link("secrets")}>Create one</a>.</p>`;
      }
      return html`
        <${Loaded} from=${secrets}>${choices}<//>
        <${Field} label="Variables from secrets" name="variables" class="mono" multiline rows="2" placeholder="database/password:DB_PASSWORD"
          initial=${shown.env_from_secrets?.join("\n")}
          hint="One on each line: SECRET for all its keys, SECRET/KEY, or SECRET/KEY:VARIABLE. It can always read a secret that is named here." />`;
    },
    queue: ({ invocation, invocation_mode }) => html`
      <div class="columns">
        <${Field} label="Attempts" name="attempts" type="number" min="1" max="100" placeholder="3" initial=${invocation?.retry?.maxAttempts} />
        <${Field} label="First wait" name="base" placeholder="1s" initial=${invocation?.retry?.backoffBase} />
      </div>
      <div class="columns">
        <${Field} label="Longest wait" name="cap" placeholder="5m" initial=${invocation?.retry?.backoffCap} />
        <${Field} label="Give up after" name="age" placeholder="6h" initial=${invocation?.maxAge} />
      </div>
      <${DestinationField} when="success" field="onSuccess" initial=${invocation?.onSuccess} />
      <${DestinationField} when="failure" field="onFailure" initial=${invocation?.onFailure} />
      <${Check} name="mode" value="async" label="Queue every call" hint="Also those to the route that do not ask for it." initial=${invocation_mode === "async"} />`,
    expiry: ({ expires_at }) =>
      html`<${Field} label="Expires" name="ttl" options=${expires_at ? [["kept", dateTime(expires_at)], ...LIFETIMES] : LIFETIMES} />`,
  };
  /** @type {(name: string, title: string, about: View) => View} */
  const card = (name, title, about) =>
    html`<${Setting} fn=${fn} reload=${reload} title=${title} about=${about} ...${cards[name]}>${fields[name]}<//>`;
  return html`
    <div class="stack narrow">
      ${card("access", "Access", "Where it answers, and to whom. Paths below the route reach it too.")}
      ${card("cors", "CORS", "Which other sites' pages may call it. Without this setting, the function's own headers decide.")}
      ${card("runtime", "Runtime", "A new entrypoint is tried first, and refused if it does not load.")}
      ${card("variables", "Variables", "Its environment. Every member can read these, so keep passwords in secrets.")}
      ${card("secrets", "Secrets", html`Each key is a file: <code>/secrets/${fn.namespace}/NAME/KEY</code>`)}
      ${card("keys", "Keys and values", html`What it keeps with <code>state</code> from the module <code>meitner</code>.`)}
      ${card("volume", "Volume", html`A folder that outlasts deploys. Its path is in <code>MEITNER_VOLUME</code>.`)}
      ${card("release", "Release command", "It runs once before new code goes live, as for a database's migrations.")}
      ${card("isolation", "Isolation", "For running code that you do not trust, such as an agent's.")}
      ${card("tool", "Tool", html`AI agents that are <a href=${link("tools")}>connected</a> can find it and call it.`)}
      ${card("queue", "Asynchronous calls", "They are answered at once, and tried until they succeed. Each wait is twice the last.")}
      ${card("expiry", "Expiry", "When it expires, it is deleted.")}
      <section class="card setting risky" hidden=${!may("deploy")}>
        <div><h2>Delete</h2><p class="muted">Removes the function with its code, versions, routes and schedules.</p></div>
        <div class="actions end"><${Button} kind="danger" icon="trash" onClick=${() => confirmDeletion(fn.name)}>Delete function<//></div>
      </section>
    </div>`;
}
