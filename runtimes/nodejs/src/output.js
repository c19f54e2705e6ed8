// Starts each printed line with the id of its request, because calls run side by side.
"use strict";

const { currentCall } = require("./current-call.js");

const MARK = "\x1e";

/** @param {NodeJS.WriteStream} stream */
function markLines(stream) {
  const write = /** @type {(chunk: unknown, ...rest: unknown[]) => boolean} */ (stream.write.bind(stream));
  let isAtStart = true;
  stream.write = (/** @type {unknown} */ chunk, /** @type {any[]} */ ...rest) => {
    const encoding = typeof rest[0] === "string" ? rest[0] : undefined;
    const bytes = typeof chunk === "string" ? Buffer.from(chunk, /** @type {BufferEncoding} */ (encoding)) : chunk;
    if (!(bytes instanceof Uint8Array) || bytes.length === 0) return write(chunk, ...rest);
    const mark = MARK + (currentCall()?.requestId ?? "") + MARK;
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

module.exports = { markLines };
