// A function's versions, and going back to one.

import { html } from "../../../vendor/view.min.js";
import { path } from "../../lib/api.js";
import { useChanges } from "../../lib/changes.js";
import { useLoad } from "../../lib/hooks.js";
import { IconButton } from "../../ui/button.js";
import { FormDialog, openDialog } from "../../ui/dialog.js";
import { Empty, Loaded, Notice } from "../../ui/states.js";
import { Table } from "../../ui/table.js";
import { Badge, Muted, When } from "../../ui/text.js";
import { toast } from "../../ui/toast.js";
import { api } from "../api.js";
import { loadVersions, shortName } from "../pin.js";
import { Aliases } from "./aliases.js";
import { Difference } from "./difference.js";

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

  /** @param {string} version */
  function rollBack(version) {
    async function act() {
      await changes.replace(fn, (api) => api.post(path`/functions/${fn.name}/rollback`, { version }));
      await Promise.all([reload(), loading.reload()]);
      toast(`Rolled back to ${shortName(version)}`);
    }
    openDialog(html`
      <${FormDialog} title="Roll back to ${shortName(version)}?" verb="Roll back" onSubmit=${act}>
        <p>Its code and settings take over at once, as a new version. The route and the schedules stay as they are.</p>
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
      cell: (it) =>
        html`<span class="actions"><b>${shortName(it.name)}</b>${it.current && html`<${Badge} tone="good">Current<//>`}</span>`,
    },
    { title: "Deployed", cell: (it) => html`<${When} time=${it.created_at} />` },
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
      cell: ({ name, current }) => html`
        ${!current && html`<${IconButton} icon="history" label="Roll back to ${shortName(name)}" onClick=${() => rollBack(name)} />`}
        ${names.length > 1 && html`<${IconButton} icon="list" label="Compare ${shortName(name)}" onClick=${() => compare(name)} />`}`,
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
