// Paths are from the repository's root, where tests/run starts the linter.

import css from "@eslint/css";
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target", "tests/components/installed"] },
  { files: ["**/*.{js,cjs}"], ...js.configs.recommended },
  { files: ["tests/**/*.js", "packaging/**/*.js"], languageOptions: { globals: globals.node } },
  { files: ["daemon/page/*.js"], languageOptions: { globals: globals.browser } },
  {
    files: ["**/*.css"],
    language: "css/css",
    plugins: { css },
    rules: {
      ...css.configs.recommended.rules,
      "css/no-invalid-properties": ["error", { allowUnknownVariables: true }],
      "css/use-baseline": ["error", { available: "newly" }],
    },
  },
];
