// The code editor. It is large, so it is loaded when a page first shows one.

import { html, useLayoutEffect, useRef } from "../../vendor/view.min.js";
import { useLoad } from "../lib/hooks.js";
import { Loaded } from "./states.js";

/** @typedef {{language: string, value: string, onChange: (value: string) => void}} Props */

/** @param {Props} props */
export function Editor(props) {
  const library = useLoad(() => import("./codemirror.js"), []);
  return html`
    <div class="editor">
      <${Loaded} from=${library}>${() => html`<${Mounted} key=${props.language} create=${library.data?.createEditor} ...${props} />`}<//>
    </div>`;
}

/** @param {Props & {create: typeof import("./codemirror.js").createEditor}} props */
function Mounted({ create, language, value, onChange }) {
  const host = useRef(/** @type {HTMLElement | null} */ (null));
  const editor = useRef(/** @type {ReturnType<typeof create> | null} */ (null));
  const changed = useRef(onChange);
  changed.current = onChange;
  useLayoutEffect(() => {
    editor.current = host.current && create(host.current, language, value, (text) => changed.current(text));
    return () => editor.current?.destroy();
  }, []);
  useLayoutEffect(() => editor.current?.show(value), [value]);
  return html`<div ref=${host} />`;
}
