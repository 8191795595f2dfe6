import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    rules: {
      // The page's files are joined into one script, and tsc checks their names.
      "no-undef": "off",
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Text stays text." })),
      ],
    },
  },
  { files: ["stormy/src/dashboard/page/*.js"], languageOptions: { sourceType: "script" } },
];
