// CodeMirror, set up for these pages.

import * as cm from "../../vendor/codemirror.min.js";

const { tags } = cm;

/** @type {Record<string, () => import("@codemirror/state").Extension>} */
const LANGUAGES = {
  python: () => [cm.python(), cm.indentUnit.of("    ")],
  nodejs: () => cm.javascript(),
  go: () => [cm.go(), cm.indentUnit.of("\t")],
  php: () => [cm.php(), cm.indentUnit.of("    ")],
  ruby: () => cm.StreamLanguage.define(cm.ruby),
  binary: () => cm.StreamLanguage.define(cm.shell),
};

const colours = cm.HighlightStyle.define([
  { tag: [tags.keyword, tags.meta], color: "var(--code-keyword)" },
  { tag: [tags.string, tags.regexp], color: "var(--code-string)" },
  { tag: [tags.number, tags.bool, tags.null, tags.atom, tags.typeName, tags.className], color: "var(--code-value)" },
  { tag: [tags.function(tags.variableName), tags.function(tags.propertyName)], color: "var(--code-call)" },
  { tag: tags.comment, color: "var(--muted)" },
]);

const theme = cm.EditorView.theme({
  "&": { height: "100%", color: "var(--ink)" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "inherit", overflow: "auto" },
  ".cm-content": { padding: "12px 0", caretColor: "var(--ink) !important" },
  ".cm-gutters": { background: "var(--card)", color: "var(--muted)", border: "none" },
  ".cm-lineNumbers .cm-gutterElement": { padding: "0 10px 0 16px" },
  ".cm-activeLine": { background: "none" },
  "&.cm-focused .cm-activeLine": { background: "var(--hover)" },
  ".cm-selectionMatch, &.cm-focused .cm-matchingBracket": { background: "var(--info-wash)" },
  ".cm-tooltip, .cm-panels": { background: "var(--page)", color: "var(--ink)", borderColor: "var(--line)" },
  ".cm-textfield, .cm-button": {
    background: "var(--card)",
    color: "var(--ink)",
    border: "1px solid var(--edge)",
    fontSize: "100%",
  },
  ".cm-panel button[name=close]": { color: "var(--ink)" },
});

/** Left to type over coloured text itself, Chromium keeps the colour in a style attribute, which the policy forbids. */
const typingOverSelection = cm.EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { from, to } = view.state.selection.main;
    if (inputType !== "insertText" || !data || from === to || view.composing) return false;
    const insert = () => view.state.update(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    const handlers = view.state.facet(cm.EditorView.inputHandler);
    if (!handlers.some((handle) => handle(view, from, to, data, insert))) view.dispatch(insert());
    return true;
  },
});

/**
 * @param {HTMLElement} host
 * @param {string} language
 * @param {string} text
 * @param {(text: string) => void} onChange
 */
export function createEditor(host, language, text, onChange) {
  // In a document CodeMirror adds a <style>, which the policy forbids. In a shadow root it adopts a style sheet.
  const root = host.attachShadow({ mode: "open" });
  let isShowing = false;
  const view = new cm.EditorView({
    doc: text,
    root,
    parent: root,
    extensions: [
      LANGUAGES[language]?.() ?? [],
      cm.lineNumbers(),
      cm.history(),
      cm.indentOnInput(),
      cm.bracketMatching(),
      cm.closeBrackets(),
      cm.autocompletion(),
      cm.highlightActiveLine(),
      cm.highlightSpecialChars(),
      cm.highlightSelectionMatches(),
      cm.syntaxHighlighting(colours),
      cm.keymap.of([
        // The page's shortcut, which would also add a line.
        { key: "Mod-Enter", run: () => true },
        ...cm.closeBracketsKeymap,
        ...cm.defaultKeymap,
        ...cm.searchKeymap,
        ...cm.historyKeymap,
        cm.indentWithTab,
      ]),
      cm.EditorView.contentAttributes.of({
        "aria-label": "Code",
        "aria-description": "Tab indents. Press Escape and then Tab to leave the editor.",
        tabindex: "0",
      }),
      cm.EditorView.updateListener.of(({ docChanged, state }) => docChanged && !isShowing && onChange(state.doc.toString())),
      typingOverSelection,
      theme,
    ],
  });
  return {
    destroy: () => view.destroy(),
    /** @param {string} text */
    show(text) {
      if (view.state.doc.eq(view.state.toText(text))) return;
      isShowing = true;
      view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert: text } });
      isShowing = false;
    },
  };
}
