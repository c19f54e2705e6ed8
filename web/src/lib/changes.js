// Saving a form without undoing what was changed elsewhere while it was open.

import { useRef } from "../../vendor/view.min.js";
import { ApiError } from "./api.js";

/** @typedef {ReturnType<typeof import("./api.js").createApi>} Api */
/** @typedef {Awaited<ReturnType<Api["read"]>>["ifUnchanged"]} Writes */
/** @typedef {Record<string, any>} Fields An object among them is compared key by key, and all else as a whole. */
/** @typedef {(api: Writes, changed: Fields, all: Fields) => Promise<any>} Write */
/** @typedef {[name: string, theirs: unknown]} Clash */

/** Of one save, while others keep changing other fields. */
const ATTEMPTS = 3;
const MAX_QUOTED = 80;

/** Someone else has changed the very thing that the user wants to. */
export class Conflict extends Error {
  /** @param {Clash[]} clashes */
  constructor(clashes) {
    /** @param {Clash} clash */
    function describe([name, theirs]) {
      if (theirs === undefined) return `${name} (removed)`;
      const quoted = JSON.stringify(theirs);
      return typeof theirs === "object" || quoted.length > MAX_QUOTED ? name : `${name} (now ${quoted})`;
    }
    super(
      `Changed elsewhere since you opened this: ${clashes.map(describe).join(", ")}. Nothing was saved. Try again to replace that change.`,
    );
  }
}

/** @type {(value: unknown) => value is Fields} */
const isRecord = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
/** @type {(...records: Fields[]) => string[]} */
const keysOf = (...records) => [...new Set(records.flatMap(Object.keys))];
/** @type {(record: Fields, key: string) => unknown} A variable may be called `constructor`. */
const own = (record, key) => (Object.hasOwn(record, key) ? record[key] : undefined);

/** @type {(one: unknown, other: unknown) => boolean} */
export const isSame = (one, other) =>
  isRecord(one) && isRecord(other)
    ? keysOf(one, other).every((key) => isSame(own(one, key), own(other, key)))
    : JSON.stringify(one) === JSON.stringify(other);

/**
 * What is there `now`, with the user's changes from `before` to `after`.
 * @param {Fields} before
 * @param {Fields} after
 * @param {Fields} now
 * @param {Clash[]} clashes Gets what both have changed, each in their own way.
 * @returns {Fields}
 */
function merge(before, after, now, clashes) {
  /** @param {string} key */
  function choose(key) {
    const [old, mine, theirs] = [own(before, key), own(after, key), own(now, key)];
    if (isSame(old, mine)) return theirs;
    if (isRecord(old) && isRecord(mine) && isRecord(theirs)) return merge(old, mine, theirs, clashes);
    if (!isSame(theirs, old) && !isSame(theirs, mine)) clashes.push([key, theirs]);
    return mine;
  }
  const chosen = keysOf(before, after, now).map((key) => [key, choose(key)]);
  return Object.fromEntries(chosen.filter(([, value]) => value !== undefined));
}

/**
 * Gives two ways to write one thing. Each throws a `Conflict` once for a change that it would overwrite.
 * @template Thing
 * @param {Api} api
 * @param {string} route Where the thing is read.
 * @param {(thing: Thing) => Fields} fieldsOf Those that the form is about.
 */
export function useChanges(api, route, fieldsOf) {
  const told = useRef(new Set());

  /** @type {(plan: (now: Fields, clashes: Clash[]) => (api: Writes) => unknown) => Promise<any>} */
  async function attempt(plan) {
    for (let count = 1; ; count++) {
      const { data, ifUnchanged } = await api.read(route);
      /** @type {Clash[]} */
      const clashes = [];
      const write = plan(fieldsOf(data), clashes);
      const news = clashes.filter((clash) => !told.current.has(JSON.stringify(clash)));
      news.forEach((clash) => told.current.add(JSON.stringify(clash)));
      if (news.length) throw new Conflict(news);
      try {
        const answer = await write(ifUnchanged);
        told.current.clear();
        return answer;
      } catch (error) {
        if (!(error instanceof ApiError && error.status === 412) || count === ATTEMPTS) throw error;
      }
    }
  }

  return {
    /**
     * Writes the fields in which `after` differs from what was shown, if there are any.
     * @type {(shown: Thing, after: Fields, write: Write) => Promise<any>}
     */
    save: (shown, after, write) =>
      attempt((now, clashes) => {
        const all = merge(fieldsOf(shown), after, now, clashes);
        const changed = Object.entries(all).filter(([key, value]) => !isSame(value, now[key]));
        return (api) => changed.length && write(api, Object.fromEntries(changed), all);
      }),
    /**
     * For a write that replaces all of the fields.
     * @type {(shown: Thing, write: (api: Writes) => Promise<any>) => Promise<any>}
     */
    replace: (shown, write) =>
      attempt((now, clashes) => {
        const before = fieldsOf(shown);
        clashes.push(...Object.entries(now).filter(([key, value]) => !isSame(value, before[key])));
        return write;
      }),
  };
}
