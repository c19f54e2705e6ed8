// Spans of time, and sums of the API's usage rows. Periods are in UTC, as the API's are.

/** @typedef {"minute" | "hour" | "day"} Period */
/** @typedef {{from: string, to: string, period: Period}} Span */

const PERIOD_MS = { minute: 60_000, hour: 3_600_000, day: 86_400_000 };

/** @type {(from: number, to: number, period: Period) => Span} */
const span = (from, to, period) => ({ from: new Date(from).toISOString(), to: new Date(to).toISOString(), period });

/** @type {(count: number, period: Period) => Span} */
function last(count, period) {
  const end = (Math.floor(Date.now() / PERIOD_MS[period]) + 1) * PERIOD_MS[period];
  return span(end - count * PERIOD_MS[period], end, period);
}

/** @param {number} offset From this month. */
function month(offset) {
  const [year, index] = [new Date().getUTCFullYear(), new Date().getUTCMonth() + offset];
  return span(Date.UTC(year, index), Date.UTC(year, index + 1), "day");
}

/** @type {Record<string, () => Span>} */
export const SPANS = {
  "Last hour": () => last(60, "minute"),
  "Last 24 hours": () => last(24, "hour"),
  "Last 30 days": () => last(30, "day"),
  "This month": () => month(0),
  "Last month": () => month(-1),
};

/**
 * @param {Api.UsageRow[]} rows
 * @returns {Api.Counts}
 */
export function total(rows) {
  /** @param {keyof Api.Counts} field */
  const sum = (field) => rows.reduce((sum, row) => sum + (row[field] ?? 0), 0);
  return {
    calls: sum("calls"),
    errors: sum("errors"),
    cold_starts: sum("cold_starts"),
    run_ms: sum("run_ms"),
    max_ms: rows.reduce((most, row) => Math.max(most, row.max_ms ?? 0), 0),
    bytes_in: sum("bytes_in"),
    bytes_out: sum("bytes_out"),
    memory_mib_seconds: sum("memory_mib_seconds"),
  };
}

/** @param {Api.Counts} counts */
export const meanMs = ({ run_ms, calls }) => (calls ? run_ms / calls : 0);

/**
 * @template Key
 * @param {Api.UsageRow[]} rows
 * @param {(row: Api.UsageRow) => Key} keyOf
 */
export function grouped(rows, keyOf) {
  /** @type {Map<Key, Api.UsageRow[]>} */
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (!groups.get(key)?.push(row)) groups.set(key, [row]);
  }
  return groups;
}

/**
 * The sums for every period of a span, the empty ones too.
 * @param {Api.UsageRow[]} rows
 * @param {Span} span
 */
export function byPeriod(rows, { from, to, period }) {
  const groups = grouped(rows, (row) => Date.parse(row.start));
  return Array.from({ length: (Date.parse(to) - Date.parse(from)) / PERIOD_MS[period] }, (_, index) => {
    const start = Date.parse(from) + index * PERIOD_MS[period];
    return { start, ...total(groups.get(start) ?? []) };
  });
}

/** @type {(start: number, period: Period) => string} */
export const periodName = (start, period) =>
  period === "day"
    ? new Date(start).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" })
    : new Date(start).toLocaleTimeString("en", { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
