/**
 * Hands the user a file. A link to the API would not carry the token.
 * @param {string} name
 * @param {BlobPart} content
 */
export function download(name, content) {
  // As a page, a blob would have this origin; with this type it is never shown as one.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
