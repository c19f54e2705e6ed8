import { cronstrue } from "../../vendor/cron.min.js";
import { html, useState } from "../../vendor/view.min.js";
import { path } from "../lib/api.js";
import { useChanges } from "../lib/changes.js";
import { FormDialog } from "../ui/dialog.js";
import { Field, withValue } from "../ui/fields.js";
import { toast } from "../ui/toast.js";
import { api } from "./api.js";
import { METHODS, NAME } from "./choices.js";
import { choiceOf, PinField, pinOf } from "./pin.js";

const EXAMPLES = ["* * * * *", "*/15 * * * *", "@hourly", "0 3 * * *", "0 9 * * MON-FRI", "@every 90s"];

/**
 * Empty if it cannot be put in words. The server alone decides whether it is valid.
 * @param {string} cron
 */
export function inWords(cron) {
  const rule = cron.trim().replace(/^(CRON_)?TZ=\S+\s+/, "");
  if (rule.startsWith("@every ")) return `Every ${rule.slice("@every ".length)}`;
  try {
    return cronstrue.toString(rule, { use24HourTimeFormat: true });
  } catch {
    return "";
  }
}

/** @param {Api.Schedule} schedule The function and its pin go together, since a pin is one function's. */
const fieldsOf = ({ function: name, cron, timezone, method, subpath, retries, ...pinned }) => ({
  function: [name, choiceOf(pinned)],
  cron,
  timezone,
  method,
  subpath,
  retries,
});

/** @param {Record<string, any>} fields Some of those, or all. */
const bodyOf = ({ function: called, ...rest }) => ({ ...rest, ...(called && { functionName: called[0], ...pinOf(called[1]) }) });

/** @param {{schedule?: Api.Schedule, functions: string[], saved: () => Promise<void>}} props */
export function ScheduleForm({ schedule, functions, saved }) {
  const [cron, setCron] = useState(schedule?.cron ?? "0 * * * *");
  const [fn, setFn] = useState(schedule?.function ?? functions[0]);
  const route = path`/timetriggers/${schedule?.name ?? ""}`;
  const changes = useChanges(api, route, fieldsOf);
  /** @param {Record<string, string>} values */
  async function save({ functionName, pin, ...values }) {
    const fields = { ...values, retries: Number(values.retries), function: [functionName, pin] };
    await (schedule
      ? changes.save(schedule, fields, (api, changed) => api.put(route, bodyOf(changed)))
      : api.post("/timetriggers", bodyOf(fields)));
    await saved();
    toast(`Saved ${schedule?.name ?? values.name}`);
  }
  const { method = "POST", timezone = Intl.DateTimeFormat().resolvedOptions().timeZone } = schedule ?? {};
  return html`
    <${FormDialog} title=${schedule ? `Edit ${schedule.name}` : "New schedule"} verb=${schedule ? "Save" : "Create"} onSubmit=${save}>
      ${!schedule && html`<${Field} label="Name" name="name" placeholder="nightly" maxlength="63" ...${NAME} />`}
      <div class="columns">
        <${Field} label="Function" name="functionName" options=${[...new Set([...functions, fn])]} initial=${fn} onChange=${withValue(setFn)} />
        <${PinField} key=${fn} fn=${fn} initial=${fn === schedule?.function ? schedule : undefined} />
      </div>
      <div class="columns">
        <${Field} label="Cron" name="cron" class="mono" list="crons" required value=${cron} onInput=${withValue(setCron)}
          hint=${inWords(cron) || "Minute, hour, day, month and weekday."} />
        <${Field} label="Time zone" name="timezone" list="zones" initial=${timezone} placeholder="UTC" />
      </div>
      <div class="columns">
        <${Field} label="Method" name="method" options=${[...new Set([...METHODS, method])]} initial=${method} />
        <${Field} label="Path and query" name="subpath" class="mono" placeholder="/" initial=${schedule?.subpath} />
      </div>
      <${Field} label="Retries" name="retries" type="number" min="0" max="99" placeholder="0" initial=${schedule?.retries || undefined}
        hint="How often a run that fails is tried again, as an asynchronous call." />
      <datalist id="crons">${EXAMPLES.map((it) => html`<option value=${it}>${inWords(it)}</option>`)}</datalist>
      <datalist id="zones">${Intl.supportedValuesOf("timeZone").map((it) => html`<option value=${it} />`)}</datalist>
    <//>`;
}
