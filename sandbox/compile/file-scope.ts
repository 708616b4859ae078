// A bundle is one script, but `import.meta`, `__dirname` and a computed `import()` mean something else in each of its
// files. So a file that may use them starts by creating its own `__rhoFile`, to which they are redirected.
import { readSyntax, rewriteImportExpressions } from "../modules/syntax.ts";

/** For esbuild's `define`, which leaves alone a name that the file declares itself. */
export const FILE_SCOPE = {
  "import.meta": "__rhoFile.meta",
  __dirname: "__rhoFile.meta.dirname",
  __filename: "__rhoFile.meta.filename",
  "require.resolve": "__rhoFile.require.resolve",
};

const USES_FILE_SCOPE = /\bimport\s*\.\s*meta\b|\b__(dir|file)name\b|\brequire\s*\.\s*resolve\b/;

/** Keeps each line's number. `location` is an expression that gives the file's path. */
export function addFileScope(location: string, code: string): string {
  const redirected = /\bimport\s*\(/.test(code)
    ? rewriteImportExpressions(code, readSyntax(code), ({ d: parenthesis, n: fixedSpecifier }) =>
        parenthesis >= 0 && fixedSpecifier === undefined ? "__rhoFile.import(" : undefined,
      )
    : code;
  if (redirected === code && !USES_FILE_SCOPE.test(code)) return code;
  const scope = `/* @__PURE__ */ __rho.loader().createFileScope(${location})`;
  return `var __rhoFile = ${scope}; ${redirected.replace(/^#!/, "//")}`;
}
