// Turns the text of a module into the code that V8 compiles. Lines keep their numbers.
import type { ModuleExports, ModuleImport } from "../../modules/stored-files.ts";
import {
  listExports,
  listStaticImports,
  type ModuleSyntax,
  readSyntax,
  rewriteImportExpressions,
} from "../../modules/syntax.ts";
import { compileTypeScript } from "./typescript.ts";

export interface PreparedCode {
  code: string;
  imports: ModuleImport[];
  exports?: ModuleExports;
}

/** The parentheses make V8 compile the function at once, so that a code cache holds it. */
export const SCRIPT_START = "globalThis.__rhoModule = (function (exports, require, module, __filename, __dirname) {";

/** Matches every `import(` in code, and few in comments or strings. It spares most CommonJS files the lexer. */
const MAY_IMPORT = /(?<![.\w$"'`{<])import\s*(\(|\/[/*])|\{import\((?!["'])|\{import\([^)]*\)\.(then|catch)/;

/** Matches the `import(` in `new Function("id", "return import(id)")`, by which packages hide it from compilers. */
const HIDDEN_IMPORT = /(?<=\bFunction\(\s*(?:["']\w+["'],\s*)*["'`]return )import\(/g;

/** Removes a byte order mark, a hashbang, and the types of TypeScript. */
function toJavaScript(name: string, text: string): string {
  const code = text.replace(/^\uFEFF/, "").replace(/^#!/, "//");
  return /\.([cm]?ts|[jt]sx)$/.test(name) ? compileTypeScript(name, code) : code;
}

/**
 * Sends `import()` and `import.meta` to the guest's loader. isolated-vm would answer the first from the worker's event
 * loop, which stands still during a job, and it leaves the second empty.
 */
function redirectImports(name: string, code: string, syntax: ModuleSyntax): string {
  const from = JSON.stringify(name);
  return rewriteImportExpressions(code, syntax, ({ d: parenthesis }) =>
    parenthesis < 0 ? `__rhoLoader.meta(${from})` : `__rhoLoader.import(${from}, `,
  );
}

/** The name is written in a form that needs no quotes, since the call lies inside a string. */
function redirectHiddenImports(name: string, code: string): string {
  if (!code.includes("return import(")) return code;
  return code.replace(
    HIDDEN_IMPORT,
    `__rhoLoader.import(String.fromCodePoint(${[...name].map((c) => c.codePointAt(0))}), `,
  );
}

export function prepareScript(name: string, text: string): PreparedCode {
  const code = toJavaScript(name, text);
  const body = MAY_IMPORT.test(code) ? redirectImports(name, code, readSyntax(code)) : code;
  return { code: `${SCRIPT_START}${redirectHiddenImports(name, body)}\n}); undefined`, imports: [] };
}

export function prepareModule(name: string, text: string): PreparedCode {
  const code = toJavaScript(name, text);
  const syntax = readSyntax(code);
  return {
    code: redirectHiddenImports(name, redirectImports(name, code, syntax)),
    imports: listStaticImports(code, syntax),
    exports: listExports(code, syntax),
  };
}
