// @ts-check
import js from "@eslint/js";

// A page's scripts are concatenated, so one file uses another's top-level names. tsc checks those.
export default [
  js.configs.recommended,
  { rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] } },
  { ignores: [".ci/*"], languageOptions: { sourceType: "script" } },
];
