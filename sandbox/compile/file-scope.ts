// A bundle is one script, but `import.meta`, `__dirname` and a computed `import()` mean something else in each of its
// files. So a file that may use them starts by creating its own `__rhoFile`, to which they are redirected.
import { posix } from "node:path";
import { readSyntax, rewriteImportExpressions } from "../modules/syntax.ts";

/** For esbuild's `define`, which leaves alone a name that the file declares itself. */
export const FILE_SCOPE = {
  "import.meta": "__rhoFile.meta",
  __dirname: "__rhoFile.meta.dirname",
  __filename: "__rhoFile.meta.filename",
  "require.resolve": "__rhoFile.require.resolve",
};

const USES_FILE_SCOPE = /\bimport\s*\.\s*meta\b|\b__(dir|file)name\b|\brequire\s*\.\s*resolve\b/;

const COMPUTED_REQUIRE = /(?<![.\w$"'`\\])require\((?!\s*(["'])[^"'\n]*\1\s*\))/;
const COMPUTED_IMPORT = /(?<![.\w$"'`\\])import\((?!\s*(["'])[^"'\n]*\1\s*[,)])|\bcreateRequire\b/;
const DECLARES_REQUIRE = /\b(const|let|var|function)\s+require\b/;

/** Whether code may load a module that the bundler can't see. A match in a comment or a string does no harm. */
export const mayLoadLate = (code: string): boolean => COMPUTED_REQUIRE.test(code) || COMPUTED_IMPORT.test(code);

/** Code that hands one of the plugin's own modules to the guest's loader, which may be asked for it by its path. */
function shareWithLoader(file: string, location: string, code: string): string {
  const share = (args: string): string => `__rho.loader().shareModule(${args});`;
  const contract = share('"rho:plugin", false, () => __rho.require("rho:plugin")');
  if (!/^\s*(import\s+[\w{*"']|export\s)/m.test(code) && !readSyntax(code).isModule) {
    return contract + share(`${location}, false, () => module.exports`);
  }
  const itself = `import * as __rhoSelf from ${JSON.stringify(`./${posix.basename(file)}`)};`;
  return itself + contract + share(`${location}, true, () => __rhoSelf`);
}

/**
 * Keeps each line's number. `location` is an expression that gives the file's path. `sharedAs` is the name of one of
 * the plugin's own files, and is given if any of those may load a module late.
 */
export function addFileScope(location: string, code: string, sharedAs?: string): string {
  const redirected = /\bimport\s*\(/.test(code)
    ? rewriteImportExpressions(code, readSyntax(code), ({ d: parenthesis, n: fixedSpecifier }) =>
        parenthesis >= 0 && fixedSpecifier === undefined ? "__rhoFile.import(" : undefined,
      )
    : code;
  if (!sharedAs && redirected === code && !USES_FILE_SCOPE.test(code)) return code;
  const start = [`var __rhoFile = /* @__PURE__ */ __rho.loader().createFileScope(${location});`];
  if (sharedAs) start.push(shareWithLoader(sharedAs, location, code));
  // With a `require` of its own, the file's calls of it are left to the loader, which knows the file's folder.
  if (sharedAs && COMPUTED_REQUIRE.test(code) && !DECLARES_REQUIRE.test(code))
    start.push("var require = __rhoFile.require;");
  return [...start, redirected.replace(/^#!/, "//")].join(" ");
}
