// Reads the imports and exports of JavaScript without parsing all of it.
import { type ExportSpecifier, type ImportSpecifier, ImportType, initSync, parse } from "es-module-lexer";
import type { ModuleExports, ModuleImport } from "./stored-files.ts";

export interface ModuleSyntax {
  imports: readonly ImportSpecifier[];
  exports: readonly ExportSpecifier[];
  isModule: boolean;
}

/** Finds nothing in code that is malformed. Whatever compiles that code then gives a better error. */
export function readSyntax(code: string): ModuleSyntax {
  initSync();
  try {
    const [imports, exports, , isModule] = parse(code);
    return { imports, exports, isModule };
  } catch {
    return { imports: [], exports: [], isModule: false };
  }
}

/** The text between an import statement's keyword and its specifier, such as `a, { b as c }`. */
export const readClause = (code: string, { ss, s }: ImportSpecifier): string =>
  code
    .slice(ss + "import".length, s - 1)
    .replace(/\/\*.*?(?:\*\/|$)|\/\/[^\n]*/gs, " ")
    .replace(/from\s*$/, "")
    .trim();

function listNames(clause: string): string[] | undefined {
  if (/[*"']/.test(clause)) return undefined;
  const [beforeBraces = "", inBraces = ""] = clause.split(/[{}]/);
  const named = inBraces.split(",").flatMap((item) => /\S+/.exec(item) ?? []);
  return beforeBraces.trim() ? ["default", ...named] : named;
}

/** Lists a module's import statements, in order, with those for the same specifier merged. */
export function listStaticImports(code: string, { imports }: ModuleSyntax): ModuleImport[] {
  const statements = imports.filter(({ t }) => t === ImportType.Static);
  return [...Map.groupBy(statements, ({ n = "" }) => n)].map(([specifier, group]) => {
    const lists = group.map((statement) => listNames(readClause(code, statement)));
    return lists.every((list) => list !== undefined) ? { specifier, names: [...new Set(lists.flat())] } : { specifier };
  });
}

export function listExports(code: string, { imports, exports }: ModuleSyntax): ModuleExports {
  const stars = imports.filter((one) => code.startsWith("export", one.ss) && readClause(code, one) === "*");
  return { names: exports.map(({ n }) => n), stars: stars.map(({ n = "" }) => n) };
}

/** Replaces `import(` and `import.meta` with what `rewrite` gives for each, unless that is undefined. */
export function rewriteImportExpressions(
  code: string,
  { imports }: ModuleSyntax,
  rewrite: (found: ImportSpecifier) => string | undefined,
): string {
  let [rewritten, copied] = ["", 0];
  for (const found of imports.toSorted((a, b) => a.ss - b.ss)) {
    const replacement =
      found.t === ImportType.Dynamic || found.t === ImportType.ImportMeta ? rewrite(found) : undefined;
    if (replacement === undefined) continue;
    rewritten += code.slice(copied, found.ss) + replacement;
    copied = found.t === ImportType.Dynamic ? found.d + 1 : found.e;
  }
  return rewritten + code.slice(copied);
}
