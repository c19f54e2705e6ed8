import { useEffect, useRef, useState } from "../../vendor/view.min.js";
import { recall, remember } from "./storage.js";

/**
 * @template T
 * @typedef {{data?: T, error?: Error, reload: () => Promise<void>}} Loading After a failed refresh it has both.
 */

/**
 * Loads something, and again when `inputs` change. An answer that a later request has overtaken is dropped.
 * @template T
 * @param {() => Promise<T>} load
 * @param {unknown[]} inputs
 * @param {(data: T | undefined) => number} [refreshMs] How long until it is loaded again, while the page is in view.
 * @returns {Loading<T>}
 */
export function useLoad(load, inputs, refreshMs) {
  const [state, setState] = useState(/** @type {{inputs: unknown[], data?: T, error?: Error}} */ ({ inputs }));
  const reload = useRef(async () => {});

  useEffect(() => {
    /** @type {T | undefined} */
    let data;
    let [latest, timer] = [0, 0];
    const refresh = () => void (document.hidden || run());
    async function run() {
      const turn = ++latest;
      clearTimeout(timer);
      const outcome = await load().then(
        (data) => ({ data }),
        (error) => ({ data, error }),
      );
      if (turn !== latest) return;
      data = outcome.data;
      setState({ inputs, ...outcome });
      if (refreshMs) timer = window.setTimeout(refresh, refreshMs(data));
    }
    reload.current = run;
    run();
    if (refreshMs) document.addEventListener("visibilitychange", refresh);
    return () => {
      latest++;
      reload.current = async () => {};
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", refresh);
    };
  }, inputs);

  const isCurrent = inputs.every((input, index) => input === state.inputs[index]);
  return { ...(isCurrent && { data: state.data, error: state.error }), reload: () => reload.current() };
}

/**
 * Something that the user starts. It runs once at a time, and keeps its error.
 * @template {unknown[]} Arguments
 * @param {(...given: Arguments) => Promise<unknown>} act
 */
export function useAction(act) {
  const [state, setState] = useState(/** @type {{busy: boolean, error?: Error}} */ ({ busy: false }));
  const isRunning = useRef(false);
  /** @param {Arguments} given */
  async function run(...given) {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ busy: true });
    try {
      await act(...given);
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error: /** @type {Error} */ (error) });
    }
    isRunning.current = false;
  }
  return { ...state, run, dismiss: () => setState({ busy: isRunning.current }) };
}

/**
 * State that outlives its component and a reload, for as long as the tab is open. `key` must not change.
 * @template T
 * @param {string} key
 * @param {T} initial
 * @returns {[T, (value: T) => void]}
 */
export function useKept(key, initial) {
  const [value, setValue] = useState(/** @returns {T} */ () => recall("sessionStorage", key) ?? initial);
  return [
    value,
    (next) => {
      remember("sessionStorage", key, next);
      setValue(next);
    },
  ];
}
