/**
 * The events of a `text/event-stream`, in the batches in which they arrive. `EventSource` cannot send a token.
 * @param {Response} response
 * @returns {AsyncGenerator<{id: string, data: string}[]>}
 */
export async function* eventsOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
    const blocks = (unfinished + piece.value).split("\n\n");
    unfinished = blocks.pop() ?? "";
    yield blocks.map((block) => ({ id: field(block, "id"), data: field(block, "data") })).filter(({ data }) => data);
  }
}

/** @type {(block: string, name: string) => string} */
function field(block, name) {
  const line = block.split("\n").find((line) => line.startsWith(`${name}:`));
  return line?.slice(name.length + 1).trimStart() ?? "";
}
