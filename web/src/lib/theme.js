// Light or dark: the system's, until the user chooses.

import { recall, remember } from "./storage.js";

const root = document.documentElement;
root.dataset.theme = recall("localStorage", "theme") ?? "system";

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme === "system" ? system : root.dataset.theme) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "system" : next;
  remember("localStorage", "theme", root.dataset.theme);
}
