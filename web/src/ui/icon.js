import { html } from "../../vendor/view.min.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const STROKES = {
  alert: `${RING}M12 7.5V13M12 16.4v.1`,
  bar: `${RING}M5.7 5.7l12.6 12.6`,
  chart: "M4 4v16h16M9 16v-4M13.5 16V7M18 16v-6",
  check: "M5 12.5l4.5 4.5L19 7.5",
  clock: `${RING}M12 7v5l3.5 2`,
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  database: "M5 6c0-4 14-4 14 0s-14 4-14 0v12c0 4 14 4 14 0V6M5 12c0 4 14 4 14 0",
  download: "M12 4v11M7 10.5l5 5 5-5M4 20h16",
  edit: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  folder: "M3.5 5h6l2 3h9v11h-17z",
  function: "M6.5 4H8c2 0 2.6 1.2 3.3 3l4.2 10.5c.7 1.7 1.3 2.5 3 2.5M12.2 9.5L6 20",
  globe: `${RING}M3 12h18M12 3c-4.5 5-4.5 13 0 18M12 3c4.5 5 4.5 13 0 18`,
  history: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5",
  inbox: "M4 13l2.5-8h11l2.5 8v6H4zM4 13h5a3 3 0 0 0 6 0h5",
  info: `${RING}M12 11v5.5M12 7.6v.1`,
  key: "M8 11a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM11.3 12.2L20 3.5M16.5 7l3 3",
  list: "M9 6h11M9 12h11M9 18h11M4.5 6v.1M4.5 12v.1M4.5 18v.1",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  out: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  pause: "M9 5v14M15 5v14",
  people: "M9 4.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM3 20a6 5.5 0 0 1 12 0M16 5a3.3 3.3 0 0 1 0 6.3M18 15a5.5 5.5 0 0 1 3 5",
  person: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM5 20a7 5.5 0 0 1 14 0",
  play: "M7 4.5v15L19 12z",
  plus: "M12 5v14M5 12h14",
  theme: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5z",
  tool: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  trash: "M4 7h16M9.5 7V4h5v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  upload: "M12 16V5M7 9.5l5-5 5 5M4 20h16",
};

/** @typedef {keyof typeof STROKES} IconName */

/** @param {{name: IconName}} props */
export const Icon = ({ name }) =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${STROKES[name]} /></svg>`;
