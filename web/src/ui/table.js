import { html, useState } from "../../vendor/view.min.js";
import { count } from "../lib/format.js";
import { Button } from "./button.js";

const PAGE_ROWS = 100;

/**
 * @template Row
 * @typedef {{title: string, cell: (row: Row) => View, kind?: "number" | "controls"}} Column
 */

/**
 * On a narrow screen each row becomes a card, headed by its first cell.
 * @template Row
 * @param {{label: string, columns: Column<Row>[], rows: Row[], keyOf?: (row: Row) => string}} props
 */
export function Table({ label, columns, rows, keyOf }) {
  const [shown, setShown] = useState(PAGE_ROWS);
  /** @param {Column<Row>} column */
  const heading = ({ title, kind }) =>
    html`<th scope="col" class=${kind}><span class=${kind === "controls" ? "unseen" : ""}>${title}</span></th>`;
  /** @param {Row} row */
  const line = (row) => html`
    <tr key=${keyOf?.(row)}>${columns.map(({ title, cell, kind }) => html`<td class=${kind} data-title=${title}>${cell(row)}</td>`)}</tr>`;
  return html`
    <div class="card table">
      <table aria-label=${label}>
        <thead><tr>${columns.map(heading)}</tr></thead>
        <tbody>${rows.slice(0, shown).map(line)}</tbody>
      </table>
      ${
        rows.length > shown &&
        html`<${Button} kind="quiet" onClick=${() => setShown(shown + PAGE_ROWS)}>Show more (${count(rows.length - shown)} left)<//>`
      }
    </div>`;
}
