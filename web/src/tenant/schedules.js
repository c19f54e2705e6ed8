// Schedules, with their next and last runs.

import { html } from "../../vendor/view.min.js";
import { path } from "../lib/api.js";
import { dateTime, duration, plural } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { link } from "../lib/router.js";
import { Button, IconButton } from "../ui/button.js";
import { confirm, Dialog, openDialog } from "../ui/dialog.js";
import { Page } from "../ui/shell.js";
import { Empty, Loaded } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { Badge, HttpStatus, Muted, When } from "../ui/text.js";
import { toast } from "../ui/toast.js";
import { api, namesAt } from "./api.js";
import { Details, State } from "./invocations.js";
import { may } from "./rights.js";
import { inWords, ScheduleForm } from "./schedule-form.js";

/** @param {string} [only] A function's name. */
async function loadSchedules(only) {
  /** @type {[Api.StoredRoute[], string[]]} */
  const [stored, functions] = await Promise.all([api.get("/timetriggers"), namesAt("/functions")]);
  const names = stored.filter(({ spec }) => !only || spec.functionref.name === only).map(({ metadata }) => metadata.name);
  /** @type {Api.Schedule[]} */
  const schedules = await Promise.all(names.sort().map((name) => api.get(path`/timetriggers/${name}`)));
  return { schedules, functions };
}

/** @param {{run: Api.Run}} props */
const Result = ({ run: { status, error } }) =>
  status
    ? html`<${HttpStatus} status=${status} />`
    : html`<${Badge} tone=${error ? "bad" : "info"}>${error ? "Failed" : "Running"}<//>`;

/** @type {import("../ui/table.js").Column<Api.Run>} */
const RETRY = {
  title: "Retry",
  cell: ({ retry }) =>
    retry
      ? html`
        <div class="actions">
          <${State} call=${retry} /><${Muted}>${plural(retry.attempts, "attempt")}<//>
          <${IconButton} icon="list" label="Show this retry" onClick=${() => openDialog(html`<${Details} id=${retry.id} />`)} />
        </div>`
      : html`<${Muted} />`,
};

/** @param {{name: string}} props */
function Runs({ name }) {
  const runs = useLoad(
    () => api.get(path`/timetriggers/${name}/runs`),
    [name],
    () => 3000,
  );
  /** @type {import("../ui/table.js").Column<Api.Run>[]} */
  const columns = [
    { title: "Due", cell: (it) => dateTime(it.time) },
    {
      title: "Result",
      cell: (it) => html`<div><${Result} run=${it} />${it.error && html`<p class="message">${it.error}</p>`}</div>`,
    },
    { title: "Took", kind: "number", cell: (it) => (it.duration_ms === null ? html`<${Muted} />` : duration(it.duration_ms)) },
  ];
  /** @param {Api.Run[]} rows */
  const list = (rows) =>
    rows.length
      ? html`<${Table} label="Runs" columns=${rows.some(({ retry }) => retry) ? [...columns, RETRY] : columns} rows=${rows} />`
      : html`<p class="muted">It has not run yet.</p>`;
  return html`
    <${Dialog} title="Runs of ${name}" wide>
      <div class="stack" tabindex="0" role="group" aria-label="Runs"><${Loaded} from=${runs}>${list}<//></div>
    <//>`;
}

/**
 * @param {{only?: string, frame?: (create: View, content: View) => View}} props `only` is a function's name, and
 *   `frame` puts the button for a new schedule and the list in their places.
 */
export function Schedules({
  only,
  frame = (create, content) => html`${create && html`<div class="actions end">${create}</div>`}${content}`,
}) {
  const loading = useLoad(
    () => loadSchedules(only),
    [only],
    () => 5000,
  );
  const { schedules = [], functions = [] } = loading.data ?? {};
  /** @param {Api.Schedule} [schedule] */
  const edit = (schedule) =>
    openDialog(html`<${ScheduleForm} schedule=${schedule} functions=${only ? [only] : functions} saved=${loading.reload} />`);
  /** @param {string} name */
  const remove = (name) =>
    confirm({
      title: `Delete ${name}?`,
      text: "Its function stays, and is no longer called on this schedule.",
      verb: "Delete",
      async act() {
        await api.delete(path`/timetriggers/${name}`);
        await loading.reload();
        toast(`Deleted ${name}`);
      },
    });

  /** @type {import("../ui/table.js").Column<Api.Schedule>[]} */
  const columns = [
    { title: "Schedule", cell: (it) => html`<b>${it.name}</b>` },
    {
      title: "Calls",
      cell: (it) =>
        html`<div><a href=${link("functions", it.function)}>${it.function}</a> ${it.alias ?? it.version}<small><code>${it.method} ${it.subpath || "/"}</code></small></div>`,
    },
    { title: "When", cell: (it) => html`<div>${inWords(it.cron)}<small><code>${it.cron}</code> · ${it.timezone}</small></div>` },
    { title: "Next run", cell: (it) => html`<${When} time=${it.next_run} otherwise="Never" />` },
    {
      title: "Last run",
      cell: ({ last_run: run }) =>
        html`
          <div>
            <span class="actions">${run && html`<${Result} run=${run} />`}<${When} time=${run?.time} otherwise="Not yet" /></span>
            ${run?.retry && html`<small>Retry ${run.retry.state}</small>`}
          </div>`,
    },
    {
      title: "Actions",
      kind: "controls",
      cell: (it) => html`
        <${IconButton} icon="list" label="Runs of ${it.name}" onClick=${() => openDialog(html`<${Runs} name=${it.name} />`)} />
        ${
          may("deploy") &&
          html`
          <${IconButton} icon="edit" label="Edit ${it.name}" onClick=${() => edit(it)} />
          <${IconButton} icon="trash" label="Delete ${it.name}" onClick=${() => remove(it.name)} />`
        }`,
    },
  ];
  const firstStep = functions.length
    ? html`<${Button} kind="primary" icon="plus" onClick=${() => edit()}>New schedule<//>`
    : html`<a class="button" href=${link("new")}>Create a function first</a>`;
  const create = may("deploy") && firstStep;
  const list = () =>
    schedules.length
      ? html`<${Table} label="Schedules" columns=${columns} rows=${schedules} keyOf=${(/** @type {Api.Schedule} */ it) => it.name} />`
      : html`<${Empty} icon="clock" title="No schedules yet" action=${create}>A schedule calls a function at set times: every minute, each night, or as you write in cron.<//>`;
  return frame(schedules.length ? create : null, html`<${Loaded} from=${loading}>${list}<//>`);
}

export function SchedulesPage() {
  /** @type {(create: View, content: View) => View} */
  const frame = (create, content) =>
    html`<${Page} title="Schedules" lead="Calls that happen by themselves." actions=${create}>${content}<//>`;
  return html`<${Schedules} frame=${frame} />`;
}
