import htm from "htm";
import { h } from "preact";

export { render } from "preact";
export { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";

/** Makes elements from a template. What is put into one stays text. */
export const html = /** @type {(strings: TemplateStringsArray, ...values: unknown[]) => View} */ (
  /** @type {any} */ (htm).bind(h)
);
