// Starts each printed line with the id of its request, because calls run side by side.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");

const MARK = "\x1e";

/** @type {AsyncLocalStorage<string>} */
const requests = new AsyncLocalStorage();

/**
 * What `work` prints belongs to the request, and so does what it sets going.
 * @param {string} id
 * @param {() => void} work
 */
function withinRequest(id, work) {
  requests.run(id, work);
}

/** @param {NodeJS.WriteStream} stream */
function markLines(stream) {
  const write = /** @type {(chunk: unknown, ...rest: unknown[]) => boolean} */ (stream.write.bind(stream));
  let isAtStart = true;
  stream.write = (/** @type {unknown} */ chunk, /** @type {any[]} */ ...rest) => {
    const encoding = typeof rest[0] === "string" ? rest[0] : undefined;
    const bytes = typeof chunk === "string" ? Buffer.from(chunk, /** @type {BufferEncoding} */ (encoding)) : chunk;
    if (!(bytes instanceof Uint8Array) || bytes.length === 0) return write(chunk, ...rest);
    const mark = MARK + (requests.getStore() ?? "") + MARK;
    const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("latin1");
    const marked = (isAtStart ? mark : "") + text.replace(/\n(?!$)/g, `\n${mark}`);
    isAtStart = text.endsWith("\n");
    return write(
      marked,
      "latin1",
      rest.find((argument) => typeof argument === "function"),
    );
  };
}

module.exports = { markLines, withinRequest };
