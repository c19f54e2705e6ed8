// A function's versions, and going back to one.

import { html } from "../../../vendor/view.min.js";
import { path } from "../../lib/api.js";
import { useChanges } from "../../lib/changes.js";
import { useLoad } from "../../lib/hooks.js";
import { IconButton } from "../../ui/button.js";
import { FormDialog, openDialog } from "../../ui/dialog.js";
import { Field } from "../../ui/fields.js";
import { Empty, Loaded, Notice } from "../../ui/states.js";
import { Table } from "../../ui/table.js";
import { Badge, Muted, When } from "../../ui/text.js";
import { toast } from "../../ui/toast.js";
import { api } from "../api.js";
import { loadVersions, shortName } from "../pin.js";
import { may } from "../rights.js";
import { Aliases } from "./aliases.js";
import { Difference } from "./difference.js";
import { Url } from "./summary.js";

/** The two ways to make another version the current one. */
const ROLL_BACK = { route: "rollback", icon: "history", verb: "Roll back", ask: "Roll back to", done: "Rolled back to" };
const PROMOTE = { route: "promote", icon: "upload", verb: "Promote", ask: "Promote", done: "Promoted" };

/** @param {Api.Function} fn What a rollback replaces. */
const deployOf = (fn) => ({
  code: [fn.package],
  interface: fn.interface,
  command: fn.command,
  entrypoint: fn.entrypoint,
  timeout: fn.timeout,
  variables: fn.env,
  secrets: fn.secrets,
  "variables from secrets": fn.env_from_secrets ?? [],
  retries: fn.invocation,
  "keys and values": fn.state_config,
  tool: fn.tool,
  volume: fn.volume,
  "release command": fn.release,
  network: fn.network ?? "default",
  fresh: fn.fresh ?? false,
});

/** @param {import("./page.js").TabProps} props */
export function Versions({ fn, reload }) {
  const loading = useLoad(
    () => loadVersions(fn.name),
    [fn.name],
    () => 10_000,
  );
  const { versions = [], aliases = [] } = loading.data ?? {};
  const changes = useChanges(api, path`/functions/${fn.name}`, deployOf);
  const names = versions.map(({ name }) => name);

  /** @type {(version: string, way: typeof PROMOTE) => void} */
  function makeCurrent(version, { route, verb, ask, done }) {
    /** @param {Record<string, string>} values */
    async function act({ message }) {
      await changes.replace(fn, (api) => api.post(path`/functions/${fn.name}/${route}`, { version, message }));
      await Promise.all([reload(), loading.reload()]);
      toast(`${done} ${shortName(version)}`);
    }
    openDialog(html`
      <${FormDialog} title="${ask} ${shortName(version)}?" verb=${verb} onSubmit=${act}>
        <p>Its code and settings take over at once, as a new version. The route and the schedules stay as they are.</p>
        <${Field} label="Message" name="message" hint="Why, if you like. It is kept with the version." />
      <//>`);
  }
  /** @param {string} version With the one before it, or for the first with the latest. */
  function compare(version) {
    const before = names[names.indexOf(version) + 1];
    openDialog(
      html`<${Difference} name=${fn.name} versions=${names} initial=${before ? [before, version] : [version, names[0]]} />`,
    );
  }

  /** @type {import("../../ui/table.js").Column<Api.Version>[]} */
  const columns = [
    {
      title: "Version",
      cell: (it) => html`
        <div>
          <span class="actions">
            <b>${shortName(it.name)}</b>
            ${it.current && html`<${Badge} tone="good">Current<//>`}
            ${it.preview && html`<${Badge} tone="info">Preview<//>`}
          </span>
          <small class="message">${it.message}</small>
          ${it.preview?.route && html`<${Url} url=${it.preview.url} route=${it.preview.route} namespace=${fn.namespace} short />`}
        </div>`,
    },
    {
      title: "Deployed",
      cell: (it) => html`<div><${When} time=${it.created_at} /><small class="message">${it.author}</small></div>`,
    },
    {
      title: "Code",
      cell: (it) =>
        html`<div><code>${it.digest?.slice("sha256:".length).slice(0, 12)}</code><small>${it.archive_filename}</small></div>`,
    },
    {
      title: "Interface",
      cell(it) {
        const before = versions[versions.indexOf(it) + 1]?.interface ?? it.interface;
        return html`<div>${it.interface}${before !== it.interface && html`<small>Was ${before}</small>`}</div>`;
      },
    },
    { title: "Aliases", cell: (it) => it.aliases.join(", ") || html`<${Muted} />` },
    {
      title: "Actions",
      kind: "controls",
      cell({ name, current, preview }) {
        const way = preview ? PROMOTE : ROLL_BACK;
        return html`
          ${!current && may("deploy") && html`<${IconButton} icon=${way.icon} label="${way.ask} ${shortName(name)}" onClick=${() => makeCurrent(name, way)} />`}
          ${names.length > 1 && html`<${IconButton} icon="list" label="Compare ${shortName(name)}" onClick=${() => compare(name)} />`}`;
      },
    },
  ];
  const pin = fn.alias ?? fn.version;
  const list = () =>
    versions.length
      ? html`
        ${pin && html`<${Notice} tone="info"><p>The route keeps to <b>${pin}</b>, so deploys and rollbacks do not change what it calls.</p><//>`}
        <${Table} label="Versions" columns=${columns} rows=${versions} keyOf=${(/** @type {Api.Version} */ it) => it.name} />
        <${Aliases} fn=${fn.name} versions=${versions} aliases=${aliases} saved=${loading.reload} />`
      : html`<${Empty} icon="history" title="No versions yet">Each deploy that loads is kept here, to compare and to go back to.<//>`;
  return html`<${Loaded} from=${loading}>${list}<//>`;
}
