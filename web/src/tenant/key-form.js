// Reading and writing one key's value, which is any bytes.

import { html, useState } from "../../vendor/view.min.js";
import { ApiError, path, query } from "../lib/api.js";
import { dateTime } from "../lib/format.js";
import { FormDialog } from "../ui/dialog.js";
import { Check, Field, withValue } from "../ui/fields.js";
import { Notice } from "../ui/states.js";
import { Output } from "../ui/text.js";
import { toast } from "../ui/toast.js";
import { api } from "./api.js";

/** @typedef {{text: string, isBase64: boolean, lineEnd: string}} Draft A value as a text area can hold it. */

/** @type {(error: unknown, status: number) => boolean} */
export const hasStatus = (error, status) => error instanceof ApiError && error.status === status;

/** @type {(keyspace: string, key: string) => Promise<Api.StoredKey | undefined>} Nothing if it is absent. */
export const readKey = (keyspace, key) =>
  api.get(path`/keyspaces/${keyspace}/value` + query({ key })).catch((error) => {
    if (!hasStatus(error, 404)) throw error;
  });

/** @param {string} text */
const toBase64 = (text) => btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));

/** @param {Draft} draft */
function isJson({ text, isBase64 }) {
  try {
    JSON.parse(isBase64 ? atob(text) : text);
    return true;
  } catch {
    return false;
  }
}

/**
 * A text area makes `\n` of every line end, and does not show control characters. So a value is edited as text only if
 * all its lines end alike and it has none of those.
 * @param {Api.StoredKey} [stored]
 * @returns {Draft}
 */
function draftOf(stored) {
  const value = stored ? stored.value : "";
  if (value === null) return { text: stored?.value_base64 ?? "", isBase64: true, lineEnd: "\n" };
  const lineEnd = value.includes("\r\n") ? "\r\n" : "\n";
  const lines = value.split(lineEnd);
  const isBase64 = lines.some((line) => /[^\P{Cc}\t]/u.test(line));
  return { text: isBase64 ? toBase64(value) : lines.join("\n"), isBase64, lineEnd };
}

/** @param {Draft} draft */
const contentOf = ({ text, isBase64, lineEnd }) =>
  isBase64 ? { value_base64: text.replace(/\s/g, "") } : { value: text.replaceAll("\n", lineEnd) };

/**
 * The `ttl` with which a write leaves the time of expiry where it is, to about a second. It counts from the server's
 * clock, since this machine's may be wrong.
 * @param {Api.StoredKey} stored
 */
async function keptTtl({ expires_at }) {
  if (!expires_at) return "0";
  const now = (await api.request("GET", "/ns/status")).headers.get("Date");
  const left = Date.parse(expires_at) - (now ? Date.parse(now) : Date.now());
  if (left <= 0) throw new Error("The time of expiry that it had has passed. Nothing was saved. Give it a new one.");
  return `${Math.ceil(left / 1000)}s`;
}

/**
 * @param {{keyspace: string, opened?: Api.StoredKey, saved: () => Promise<void>}} props Without `opened`, it is for a
 *   new key.
 */
export function KeyForm({ keyspace, opened, saved }) {
  const [first] = useState(() => draftOf(opened));
  const [draft, setDraft] = useState(first);
  // What a refused write has found in its way. The user has then been told, and the next one replaces it.
  const [found, setFound] = useState(/** @type {{key: string, stored?: Api.StoredKey} | null} */ (null));
  const latest = opened && (found?.stored ?? opened);

  /** @param {Record<string, string>} values */
  async function save({ key = opened?.key ?? "", ttl }) {
    const expected = found?.key === key ? found.stored : opened;
    const lifetime = ttl.trim() || (latest && (await keptTtl(latest)));
    try {
      await api.post(path`/keyspaces/${keyspace}/set`, {
        key,
        ...contentOf(draft),
        ttl: lifetime,
        if_version: expected?.version ?? 0,
      });
    } catch (error) {
      if (!hasStatus(error, 412)) throw error;
      const stored = await readKey(keyspace, key);
      setFound({ key, stored });
      if (!stored)
        throw new Error("It has been deleted, or has expired. Nothing was saved. Try again to create it anew.", { cause: error });
      const what = opened ? "Changed elsewhere since you opened this" : "There is such a key already";
      throw new Error(`${what}. Nothing was saved. Try again to replace its value.`, { cause: error });
    }
    await saved();
    toast("Key saved");
  }

  const isBroken = isJson(first) && !isJson(draft);
  const valueHint = draft.isBase64
    ? opened &&
      (opened.value === null ? "It is not text." : "It has control characters or mixed line ends, which this keeps as they are.")
    : html`The <code>meitner</code> module reads it as JSON, so a string needs its quotes.`;
  const ifEmpty = !latest
    ? "it gets the keyspace's default, if there is one"
    : latest.expires_at
      ? `it still expires on ${dateTime(latest.expires_at)}`
      : "it still never expires";
  const theirs = found?.stored;
  return html`
    <${FormDialog} title=${opened ? "Edit a key" : "New key"} verb=${opened ? "Save" : "Create"} wide onSubmit=${save}>
      ${
        opened
          ? html`<code class="message">${opened.key}</code>`
          : html`<${Field} label="Key" name="key" class="mono" placeholder="user:7" maxlength="1024" required onInput=${() => setFound(null)} />`
      }
      ${draft.isBase64 && opened?.value && html`<${Output} label="Value as text">${opened.value}<//>`}
      <${Field} label=${draft.isBase64 ? "Value, in base64" : "Value"} class="mono" multiline rows="8" hint=${valueHint}
        value=${draft.text} onInput=${withValue((text) => setDraft({ ...draft, text }))} />
      ${!opened && html`<${Check} label="Base64" hint="For bytes that are not text." onChange=${(/** @type {On<HTMLInputElement>} */ event) => setDraft({ ...draft, isBase64: event.currentTarget.checked })} />`}
      ${isBroken && html`<${Notice} tone="warn"><p>This was JSON, and no longer is. You can save it, but <code>state.get</code> will fail on it.</p><//>`}
      <${Field} label="Expires in" name="ttl" hint="Such as 90s, 1h or 7d, or 0 for never. If empty, ${ifEmpty}." />
      ${
        theirs &&
        html`
          <h3>What it holds now${theirs.value === null && ", in base64"}</h3>
          <${Output} label="What it holds now">${theirs.value ?? theirs.value_base64}<//>`
      }
    <//>`;
}
