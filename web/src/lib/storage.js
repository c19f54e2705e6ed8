// The browser's storage, which may be full or switched off. The pages then only forget sooner.

/** @typedef {"localStorage" | "sessionStorage"} Area */

/**
 * @param {Area} area
 * @param {string} key
 * @returns {any} `null` if there is nothing.
 */
export function recall(area, key) {
  try {
    return JSON.parse(window[area].getItem(`meitner.${key}`) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {Area} area
 * @param {string} key
 * @param {unknown} value `null` removes it.
 */
export function remember(area, key, value) {
  attempt(() =>
    value === null ? window[area].removeItem(`meitner.${key}`) : window[area].setItem(`meitner.${key}`, JSON.stringify(value)),
  );
}

export const forgetTab = () => attempt(() => sessionStorage.clear());

/** @param {() => void} change */
function attempt(change) {
  try {
    change();
  } catch (error) {
    console.warn("The browser's storage was not changed:", error);
  }
}
