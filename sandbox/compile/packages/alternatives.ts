/** What to use in place of the native packages that authors most often reach for. */
const ALTERNATIVES: [names: RegExp, advice: string][] = [
  [/^sharp$/, "Use jimp, or pngjs for PNG alone."],
  [/^(better-sqlite3|sqlite3|libsql)$/, "Use node:sqlite."],
  [/^(bcrypt|@node-rs\/bcrypt)$/, "Use bcryptjs."],
  [/^(argon2|@node-rs\/argon2)$/, "Use hash-wasm."],
  [/^(canvas|@napi-rs\/canvas|skia-canvas)$/, "Use pureimage, or draw SVG and render it with @resvg/resvg-wasm."],
  [/^@resvg\/resvg-js$/, "Use @resvg/resvg-wasm."],
  [/^typescript$/, 'Use a version that is written in JavaScript: "typescript": "^5".'],
  [
    /^(esbuild|@swc\/core|oxc-transform)$/,
    "Use sucrase to compile, terser to minify, and @rollup/wasm-node to bundle.",
  ],
  [/^rollup$/, "Use @rollup/wasm-node."],
  [/^oxc-parser$/, "Use @babel/parser."],
  [/^lightningcss$/, "Use lightningcss-wasm."],
  [/^(node-sass|sass-embedded)$/, "Use sass."],
  [/^tree-sitter$/, "Use web-tree-sitter."],
  [/^libxmljs2?$/, "Use @xmldom/xmldom, with xpath."],
  [/^re2$/, "Use re2js."],
  [/^(pg-native|libpq)$/, "Use pg."],
];

const ANY_OTHER = "Use a package in JavaScript or WebAssembly, or run a program with call.exec.";

export const suggestAlternative = (name: string): string =>
  ALTERNATIVES.find(([names]) => names.test(name))?.[1] ?? ANY_OTHER;
