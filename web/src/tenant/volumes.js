// Volumes: folders that outlast deploys.

import { html, useState } from "../../vendor/view.min.js";
import { path } from "../lib/api.js";
import { download } from "../lib/download.js";
import { bytes } from "../lib/format.js";
import { useAction, useLoad } from "../lib/hooks.js";
import { Button, IconButton } from "../ui/button.js";
import { closeDialog, confirm, Dialog, FormDialog, openDialog } from "../ui/dialog.js";
import { Field } from "../ui/fields.js";
import { Meter } from "../ui/quotas.js";
import { Page } from "../ui/shell.js";
import { Empty, Loaded, Notice, Problem } from "../ui/states.js";
import { Table } from "../ui/table.js";
import { When } from "../ui/text.js";
import { toast } from "../ui/toast.js";
import { api } from "./api.js";
import { NAME } from "./choices.js";
import { may, mayInTenant } from "./rights.js";
import { UsedBy } from "./used-by.js";

/** @param {{volume?: Api.Volume, saved: () => Promise<void>}} props */
function VolumeForm({ volume, saved }) {
  /** @param {Record<string, string>} values */
  async function save(values) {
    /** @type {Api.Volume} */
    const { name, size_bytes } = await (volume ? api.patch(path`/volumes/${volume.name}`, values) : api.post("/volumes", values));
    await saved();
    toast(volume ? `${name} has ${bytes(size_bytes)}` : `Created ${name}`);
  }
  return html`
    <${FormDialog} title=${volume ? `Grow ${volume.name}` : "New volume"} verb=${volume ? "Grow" : "Create"} onSubmit=${save}>
      ${
        volume
          ? html`<p class="muted">It has ${bytes(volume.size_bytes)} now.</p>`
          : html`<${Field} label="Name" name="name" placeholder="data" maxlength="63" ...${NAME} />`
      }
      <${Field} label="Size" name="size" required hint="Such as 500Mi or 2Gi. A volume can grow later, but never shrink." />
    <//>`;
}

/** @type {(volume: Api.Volume, reload: () => Promise<void>) => void} */
function confirmDeletion({ name, used_bytes, functions }, reload) {
  if (functions.length) {
    return openDialog(html`
      <${Dialog} title="${name} is in use">
        <div class="stack">
          <p>To delete it, first take it out of the settings of ${functions.join(", ")}.</p>
          <div class="actions end"><${Button} onClick=${closeDialog}>Done<//></div>
        </div>
      <//>`);
  }
  confirm({
    title: `Delete ${name}?`,
    text: `All its files${used_bytes ? `, about ${bytes(used_bytes)},` : ""} are lost. This cannot be undone, so download them first if you may need them.`,
    verb: "Delete",
    typed: name,
    async act() {
      await api.delete(path`/volumes/${name}`);
      await reload();
      toast(`Deleted ${name}`);
    },
  });
}

/** @param {Api.Volume} volume */
const fullness = ({ used_bytes: used, size_bytes: size }) =>
  used === null
    ? html`<div>${bytes(size)}<small>How much is used is not known</small></div>`
    : html`<div class="fullness"><span>${bytes(used)} <span class="muted">of ${bytes(size)}</span></span><${Meter} used=${used} limit=${size} /></div>`;

export function VolumesPage() {
  const volumes = useLoad(
    /** @returns {Promise<Api.Volume[]>} */ () => api.get("/volumes"),
    [],
    () => 30_000,
  );
  const [fetched, setFetched] = useState("");
  const fetchFiles = useAction(async (/** @type {string} */ name) => {
    setFetched(name);
    const response = await api.request("GET", path`/volumes/${name}/files`);
    const files = await response.blob().catch(() => {
      throw new Error("The download broke off, or the browser has no room for it.");
    });
    download(`${name}.tar.gz`, files);
  });
  /** @param {Api.Volume} [volume] */
  const edit = (volume) => openDialog(html`<${VolumeForm} volume=${volume} saved=${volumes.reload} />`);

  /** @type {import("../ui/table.js").Column<Api.Volume>[]} */
  const columns = [
    { title: "Volume", cell: (it) => html`<b>${it.name}</b>` },
    { title: "Size", cell: fullness },
    { title: "Used by", cell: (it) => html`<${UsedBy} functions=${it.functions} />` },
    { title: "Created", cell: (it) => html`<${When} time=${it.created_at} />` },
    {
      title: "Actions",
      kind: "controls",
      cell: (it) => html`
        ${may("deploy") && html`<${IconButton} icon="download" label="Download ${it.name}" aria-disabled=${fetchFiles.busy} onClick=${() => fetchFiles.run(it.name)} />`}
        ${
          mayInTenant("deploy") &&
          html`
            <${IconButton} icon="edit" label="Grow ${it.name}" onClick=${() => edit(it)} />
            <${IconButton} icon="trash" label="Delete ${it.name}" onClick=${() => confirmDeletion(it, volumes.reload)} />`
        }`,
    },
  ];
  const create = mayInTenant("deploy") && html`<${Button} kind="primary" icon="plus" onClick=${() => edit()}>New volume<//>`;
  /** @param {Api.Volume[]} rows */
  const list = (rows) =>
    rows.length
      ? html`<${Table} label="Volumes" columns=${columns} rows=${rows} keyOf=${(/** @type {Api.Volume} */ it) => it.name} />`
      : html`<${Empty} icon="folder" title="No volumes yet" action=${create}>A volume is a folder that outlasts deploys, for uploads or a SQLite database.<//>`;
  const lead = html`<span>A function has the volume that its settings name, and finds the folder in <code>MEITNER_VOLUME</code>.</span>`;
  return html`
    <${Page} title="Volumes" lead=${lead} actions=${volumes.data?.length ? create : null}>
      <${Problem} error=${fetchFiles.error} title="${fetched} was not downloaded" />
      <${Loaded} from=${volumes}>${list}<//>
      ${fetchFiles.busy && html`<${Notice} tone="info"><p>Fetching the files of ${fetched}. Keep this tab open until they are saved.</p><//>`}
    <//>`;
}
