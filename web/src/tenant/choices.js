// What more than one form offers.

export const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

/** @type {Pair[]} Values of `ttl`. */
export const LIFETIMES = [
  ["", "Never"],
  ["1h", "In 1 hour"],
  ["1d", "In 1 day"],
  ["7d", "In 7 days"],
  ["30d", "In 30 days"],
  ["90d", "In 90 days"],
  ["365d", "In 1 year"],
];

/** For the name of a function or a schedule. */
export const NAME = {
  required: true,
  pattern: "[a-z0-9]([a-z0-9\\-]*[a-z0-9])?",
  title: "Lower-case letters, digits and hyphens, with no hyphen at either end",
  hint: "Lower-case letters, digits and hyphens.",
};

export const PUBLIC = { name: "public", label: "Public", hint: "Anyone may call it, with no token." };

/** @param {FormData} form */
export function chosenMethods(form) {
  const methods = form.getAll("methods").map(String);
  if (!methods.length) throw new Error("Choose at least one method.");
  return methods;
}
