// The cards for what a function has besides its code: keys, a volume, a release command, isolation, and being a tool.

import { html, useState } from "../../../vendor/view.min.js";
import { path } from "../../lib/api.js";
import { useLoad } from "../../lib/hooks.js";
import { link } from "../../lib/router.js";
import { Check, Field } from "../../ui/fields.js";
import { Problem } from "../../ui/states.js";
import { api } from "../api.js";
import { loadVersions } from "../pin.js";
import { may } from "../rights.js";

/** @import { Card } from "./setting.js" */

const MAX_VALUE_BYTES = 1024 * 1024;
const SCHEMA = '{"type": "object", "properties": {"city": {"type": "string"}}}';

/**
 * The form has no fields for the `others`, which are written back as they are.
 * @param {Api.Function} fn
 */
function stateOf({ state_config: { keyspace = "", defaultTTL = "", maxValueBytes = 0, maxKeys = 0, ...others } = {} }) {
  return { keyspace, defaultTTL, maxValueBytes, maxKeys, others };
}

/**
 * As the API takes it, and with line ends as a text area has them.
 * @param {Api.Tool} tool
 */
const toolOf = ({ description, input_schema, name, alias }) => ({
  description: description.replace(/\r\n?/g, "\n"),
  input_schema,
  name: name?.trim() || undefined,
  alias: alias || undefined,
});

/** @param {string} text */
function schemaOf(text) {
  if (!text.trim()) return undefined;
  let schema;
  try {
    schema = JSON.parse(text);
  } catch (error) {
    throw new Error(`The input schema is not JSON: ${/** @type {Error} */ (error).message}`, { cause: error });
  }
  if (schema?.type !== "object") throw new Error('The input schema must have "type": "object".');
  return schema;
}

/**
 * @param {string} name A function.
 * @returns {Record<string, Card>}
 */
export function featureCards(name) {
  /** @type {Card["write"]} */
  const write = (api, changed) => api.patch(path`/functions/${name}`, changed);
  return {
    keys: {
      stored: stateOf,
      entered: ({ keyspace, defaultTTL, maxValueBytes, maxKeys }, _, shown) => ({
        ...stateOf(shown),
        keyspace: keyspace.trim(),
        defaultTTL: defaultTTL.trim(),
        maxValueBytes: Number(maxValueBytes),
        maxKeys: Number(maxKeys),
      }),
      write(api, _, { others, ...fields }) {
        const given = Object.entries(fields).filter(([, value]) => value);
        return api.patch(path`/functions/${name}`, { state: { ...others, ...Object.fromEntries(given) } });
      },
    },
    volume: { stored: ({ volume = "" }) => ({ volume }), entered: ({ volume }) => ({ volume }), write },
    release: { stored: ({ release = "" }) => ({ release }), entered: ({ release }) => ({ release: release.trim() }), write },
    isolation: {
      stored: ({ network = "default", fresh = false }) => ({ network, fresh }),
      entered: (values) => ({ network: values.network ?? "default", fresh: "fresh" in values }),
      write,
    },
    // In a list, so that it is compared as a whole: half of one is no tool.
    tool: {
      stored: ({ tool }) => ({ tool: [tool ? toolOf(tool) : {}] }),
      entered: ({ offered, description, schema, name, alias }) => ({
        tool: [offered ? toolOf({ description, input_schema: schemaOf(schema), name, alias }) : {}],
      }),
      write: (api, { tool: [tool] }) => api.patch(path`/functions/${name}`, { tool }),
    },
  };
}

/** @type {(none: string, names: (string | undefined)[]) => (string | Pair)[]} */
const noneOr = (none, names) => [["", none], ...new Set(names.flatMap((name) => name || []))];

/** @param {{initial?: string}} props */
function VolumeField({ initial = "" }) {
  const { data: volumes = [], error } = useLoad(/** @returns {Promise<Api.Volume[]>} */ () => api.get("/volumes"), []);
  const hint = html`Taking one away leaves its files. Create one under <a href=${link("volumes")}>Volumes</a>.`;
  return html`
    <${Field} label="It has" name="volume" options=${noneOr("No volume", [initial, ...volumes.map(({ name }) => name)])} initial=${initial} hint=${hint} />
    <${Problem} error=${error} title="The volumes could not be listed" />`;
}

/** @param {{fn: string, initial?: Api.Tool}} props */
function ToolFields({ fn, initial }) {
  const [isOffered, setOffered] = useState(Boolean(initial));
  const { data, error } = useLoad(async () => (isOffered ? (await loadVersions(fn)).aliases : []), [isOffered]);
  const aliases = noneOr("The latest code", [initial?.alias, ...(data ?? []).map(({ metadata }) => metadata.name)]);
  return html`
    <${Check} name="offered" label="Offer it to agents" initial=${Boolean(initial)}
      onChange=${(/** @type {On<HTMLInputElement>} */ event) => setOffered(event.currentTarget.checked)} />
    <div class="stack" hidden=${!isOffered}>
      <${Field} label="Description" name="description" multiline rows="3" required=${isOffered} initial=${initial?.description}
        hint="What it does and when to use it, for the model that chooses it." />
      <${Field} label="Input schema" name="schema" class="mono" multiline rows="6" placeholder=${SCHEMA}
        initial=${JSON.stringify(initial?.input_schema, null, 2)} hint="A JSON Schema of its arguments. If empty, any object." />
      <div class="columns">
        <${Field} label="Tool's name" name="name" maxlength="64" placeholder=${fn} initial=${initial?.name} />
        <${Field} label="Alias to call" name="alias" options=${aliases} initial=${initial?.alias ?? ""} />
      </div>
      <${Problem} error=${error} title="The aliases could not be listed" />
    </div>`;
}

/** @type {Record<string, (shown: Api.Function) => View>} */
export const FEATURE_FIELDS = {
  keys: ({ name, keyspace, state_config: state }) => html`
    <div class="columns">
      <${Field} label="Keyspace" name="keyspace" maxlength="63" placeholder=${name} initial=${state?.keyspace}
        hint="Functions that give the same name share their keys. A change moves none." />
      <${Field} label="Keys expire in" name="defaultTTL" placeholder="Never" initial=${state?.defaultTTL}
        hint="Such as 1h or 7d, for writes that give no time." />
    </div>
    <div class="columns">
      <${Field} label="Largest value, in bytes" name="maxValueBytes" type="number" min="1" max=${MAX_VALUE_BYTES} placeholder="262144"
        initial=${state?.maxValueBytes || undefined} />
      <${Field} label="Most keys" name="maxKeys" type="number" min="1" placeholder="As the quota allows" initial=${state?.maxKeys || undefined} />
    </div>
    ${may("deploy") && html`<p><a href=${link("keys", keyspace)}>Browse the keys of ${keyspace}</a></p>`}`,
  volume: ({ volume }) => html`<${VolumeField} initial=${volume} />`,
  release: ({ release }) => html`
    <${Field} label="Command" name="release" class="mono" placeholder="python manage.py migrate" initial=${release}
      hint="A new one also runs when you save it, and the function does not answer if that fails. If empty, a Procfile's release line is used." />`,
  isolation({ network, fresh, raw }) {
    const isPooled = (raw.spec.InvokeStrategy?.ExecutionStrategy?.ExecutorType || "poolmgr") === "poolmgr";
    return html`
      <${Check} name="network" value="none" label="No network" hint="It cannot connect to other machines." initial=${network === "none"} />
      <${Check} name="fresh" label="Fresh for each call" initial=${fresh} disabled=${!isPooled}
        hint=${isPooled ? "Each call gets a new instance and new files, so each is a cold start." : "Only with the executor poolmgr."} />`;
  },
  tool: ({ name, tool }) => html`<${ToolFields} fn=${name} initial=${tool} />`,
};
