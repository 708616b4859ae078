// Turns TypeScript that is loaded at run time into JavaScript. Projects are written for bundlers, so this accepts more
// than Node does.
import { errorCode, errorMessage } from "../../../base/errors.ts";
import { readClause, readSyntax } from "../../modules/syntax.ts";

const REMEDY =
  "Import the file by a fixed path, so that rho compiles it with the plugin, or run it with a program such as tsx.";

const WORD = /[\p{ID_Continue}$]+/gu;
/** Matches a comment that starts its line. With `${` in it, it may be part of a template instead. */
const COMMENT = /^[ \t]*(\/\/(?!.*\$\{).*|\/\*(?:(?!\$\{)[\s\S])*?\*\/)/gm;

function stripTypes(code: string): string {
  const { stripTypeScriptTypes } = process.getBuiltinModule("node:module");
  try {
    return stripTypeScriptTypes(code);
  } catch (error) {
    if (errorCode(error) !== "ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX") throw error;
    // Enums, namespaces and parameter properties need this mode, which moves lines. Not every Node has it.
    try {
      return stripTypeScriptTypes(code, { mode: "transform" } as object);
    } catch {
      throw error;
    }
  }
}

/** Blanks each import whose names are all unused once the types are gone, as `tsc` does. Its module may not exist. */
function dropImportsOfTypes(code: string): string {
  const statements = readSyntax(code).imports.filter(({ d, ss }) => d === -1 && code.startsWith("import", ss));
  const blank = (dropped: typeof statements): string =>
    dropped.reduce(
      (text, { ss, se }) => text.slice(0, ss) + text.slice(ss, se).replace(/./g, " ") + text.slice(se),
      code,
    );
  const used = new Set(blank(statements).replace(COMMENT, "").match(WORD));
  return blank(
    statements.filter((statement) => {
      const clause = readClause(code, statement);
      const names = clause.replace(/[^\s,{]+\s+as\s/g, "").match(WORD) ?? [];
      return clause !== "" && !names.some((name) => used.has(name));
    }),
  );
}

/** `name` ends in `.ts`, `.tsx`, `.jsx` or the like. */
export function compileTypeScript(name: string, code: string): string {
  try {
    return dropImportsOfTypes(stripTypes(code));
  } catch (error) {
    const problem = `Cannot load ${name} at run time: ${errorMessage(error).replace(/\.$/, "")}.`;
    if (name.endsWith("x")) throw new SyntaxError(`${problem} JSX is not compiled at run time. ${REMEDY}`);
    throw new SyntaxError(errorCode(error) === "ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX" ? `${problem} ${REMEDY}` : problem);
  }
}
