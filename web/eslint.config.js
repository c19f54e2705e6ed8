import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["vendor"] },
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "prefer-const": "error" } },
  { files: ["src/**", "test/**"], languageOptions: { globals: globals.browser } },
  { files: ["*.js", "test/**"], languageOptions: { globals: globals.node } },
];
