// Following a function's log.

import { useEffect, useRef, useState } from "../../../vendor/view.min.js";
import { path, query } from "../../lib/api.js";
import { eventsOf } from "../../lib/events.js";
import { api } from "../api.js";

export const KEPT_LINES = 1000;
const RETRY_MS = 2000;
const DRAW_MS = 100;

/** @typedef {Api.Line & {number: number}} Line */

function useIsInView() {
  const [isInView, setIsInView] = useState(!document.hidden);
  useEffect(() => {
    const changed = () => setIsInView(!document.hidden);
    document.addEventListener("visibilitychange", changed);
    return () => document.removeEventListener("visibilitychange", changed);
  }, []);
  return isInView;
}

/**
 * The latest lines, once they are known. After a pause or a lost connection it goes on where it was. A tab that is out
 * of view pauses, because a browser's few connections to a host are shared by all its tabs.
 * @param {string} name
 * @param {string | null | undefined} request_id Like `name`, it must not change.
 * @param {boolean} isPaused
 */
export function useLog(name, request_id, isPaused) {
  const [lines, setLines] = useState(/** @type {Line[] | undefined} */ (undefined));
  const [error, setError] = useState(/** @type {Error | undefined} */ (undefined));
  const log = useRef({ lines: /** @type {Line[]} */ ([]), count: 0, cursor: "", isStarted: false }).current;
  const isFollowing = useIsInView() && !isPaused;

  /** @type {(more: Api.Line[], cursor?: string) => void} */
  function add(more, cursor) {
    log.lines = [...log.lines, ...more.map((line) => ({ ...line, number: log.count++ }))].slice(-KEPT_LINES);
    log.cursor = cursor || log.cursor;
  }

  /** @param {AbortSignal} signal */
  async function follow(signal) {
    /** @param {Record<string, string>} more */
    const ask = (more) =>
      api.request("GET", path`/functions/${name}/logs` + query({ request_id, limit: `${KEPT_LINES}`, ...more }), { signal });
    // A stream does not say where its backlog ends, so it cannot tell an empty log from a slow one.
    if (!log.isStarted) {
      const first = await (await ask({})).json();
      add(first.lines, first.cursor);
      log.isStarted = true;
      setLines(log.lines);
    }
    const stream = await ask({ follow: "true", after: log.cursor });
    setError(undefined);
    for await (const events of eventsOf(stream)) {
      if (events.length)
        add(
          events.map(({ data }) => JSON.parse(data)),
          events.at(-1)?.id,
        );
    }
  }

  useEffect(() => {
    if (!isFollowing) return;
    const ending = new AbortController();
    // However fast lines come, they are drawn at this pace.
    const drawing = setInterval(() => log.isStarted && setLines(log.lines), DRAW_MS);
    (async () => {
      while (!ending.signal.aborted) {
        await follow(ending.signal).catch((error) => ending.signal.aborted || setError(error));
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
      }
    })();
    return () => {
      ending.abort();
      clearInterval(drawing);
    };
  }, [isFollowing]);

  return { lines, error };
}
