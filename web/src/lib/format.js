// Numbers and times as people read them.

const relative = new Intl.RelativeTimeFormat("en", { style: "long" });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const SECONDS = [
  ["year", 31_536_000],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];

/** @param {number} value */
export const count = (value) => value.toLocaleString("en", { maximumFractionDigits: 0 });

/** @param {number} value */
const rounded = (value) =>
  value.toLocaleString("en", value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

/** @type {(amount: number, noun: string) => string} */
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {number} fraction */
export const percent = (fraction) => fraction.toLocaleString("en", { style: "percent", maximumSignificantDigits: 2 });

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${rounded(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${ms.toLocaleString("en", { maximumFractionDigits: ms < 10 ? 1 : 0 })} ms`;
  if (ms < 120_000) return `${rounded(ms / 1000)} s`;
  return ms < 7_200_000 ? `${rounded(ms / 60_000)} min` : `${rounded(ms / 3_600_000)} h`;
}

/** @param {number} mibSeconds */
export const memoryTime = (mibSeconds) =>
  mibSeconds < 1024 * 3600 ? `${rounded(mibSeconds / 1024)} GiB·s` : `${rounded(mibSeconds / 1024 / 3600)} GiB·h`;

/** @param {string} time */
export function fromNow(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const unit = SECONDS.find(([, size]) => Math.abs(seconds) >= size * 0.99);
  if (unit) return relative.format(Math.round(seconds / unit[1]), unit[0]);
  return seconds > 1 ? relative.format(Math.round(seconds), "second") : "just now";
}

/** @param {string} time */
export const dateTime = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
