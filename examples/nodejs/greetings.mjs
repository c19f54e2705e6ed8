const WORDS = new Map(Object.entries({ en: "Hello", de: "Hallo", sv: "Hej" }));

/**
 * @param {string} name
 * @param {string} language
 */
export function greet(name, language) {
  return `${WORDS.get(language) ?? WORDS.get("en")}, ${name}!`;
}
