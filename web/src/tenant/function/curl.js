import { urlOf } from "./summary.js";

/** @param {string} word */
const quoted = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

/**
 * A shell command that sends this request to the function's route. It names the variable `TOKEN`, and never holds one.
 * @param {Api.Function} fn
 * @param {{method: string, path: string, headers: string[][], body?: string}} request
 */
export function asCurl(fn, { method, path, headers, body }) {
  const url = urlOf(fn).replace(/\/$/, "") + path.replace(/^\/(?=\?|$)/, "");
  return [
    `curl --globoff ${method === "HEAD" ? "--head" : `-X ${method}`} ${quoted(url)}`,
    ...(fn.public ? [] : ['-H "X-Auth-Token: $TOKEN"']),
    ...headers.map(([name, value]) => `-H ${quoted(`${name}: ${value}`)}`),
    ...(body ? [`--data-raw ${quoted(body)}`] : []),
  ].join(" ");
}
