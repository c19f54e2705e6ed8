import { useLayoutEffect, useState } from "../../vendor/view.min.js";

/**
 * A value that components anywhere can follow.
 * @template T
 * @param {T} value
 */
export function createStore(value) {
  /** @type {Set<(value: T) => void>} */
  const followers = new Set();
  return {
    get: () => value,
    /** @param {T} next */
    set(next) {
      value = next;
      followers.forEach((follow) => follow(next));
    },
    use() {
      const [, follow] = useState(value);
      useLayoutEffect(() => {
        followers.add(follow);
        return () => void followers.delete(follow);
      }, []);
      return value;
    },
  };
}
