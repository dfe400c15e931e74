import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["components/installed"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
];
