// Loads a snapshot's files for the bundler.
import { posix } from "node:path";
import { type Loader, type OnLoadResult, type OnResolveResult, transform } from "esbuild";
import { OWN_NAMESPACE } from "../place.ts";
import { BUILD_ROOT } from "../protocol.ts";
import { addFileScope } from "./file-scope.ts";
import { TEXT_FILE } from "./file-types.ts";
import { type ImportMap, isOwnSource } from "./project/import-map.ts";
import { PLUGINS_ROOT, type Snapshot } from "./snapshot.ts";

/** Appended to a file to override its source map comment: esbuild follows the last one, even to a real file. */
const NO_MAP = `\n//# sourceMappingURL=data:application/json;base64,${btoa('{"version":3,"sources":[],"mappings":""}')}`;

export const refuse = (code: string, text: string): OnResolveResult => ({ errors: [{ text, detail: code }] });

/** The absolute, virtual path of one of the snapshot's files. `../../src/a.ts` becomes `/project/2/src/a.ts`. */
export function toVirtualPath(file: string): string {
  const [, up = "", rest = ""] = /^((?:\.\.\/)*)(.*)$/s.exec(file) ?? [];
  return up ? `/project/${up.length / "../".length}/${rest}` : PLUGINS_ROOT + file;
}

/**
 * For a partly computed path, such as `"../" + name`, esbuild skips its plugins and lists the importing file's folder.
 * Each file is therefore given a folder that can't exist, and is too deep for the file's `../` to climb out of.
 */
export const createDeadEndFolder = (text: string): string => `/dev/null${"/_".repeat(text.split("../").length)}`;

/**
 * Compiles a file to JavaScript by its own tsconfig.json, since one bundle can have only one. Gives nothing for a
 * syntax error, which the bundler then reports at its line.
 */
async function compileAlone(
  file: string,
  code: string,
  loader: Loader,
  compilerOptions: Record<string, unknown>,
): Promise<string | undefined> {
  const jsx = compilerOptions.jsx === "react" ? "transform" : "automatic";
  const mapping = { sourcefile: `${OWN_NAMESPACE}:${file}`, sourcemap: "inline", sourcesContent: false } as const;
  const options = { loader, jsx, target: "node24", tsconfigRaw: { compilerOptions }, logLevel: "silent" } as const;
  return (await transform(code, { ...options, ...mapping }).catch(() => undefined))?.code;
}

export async function loadOwnFile(
  { name, sources }: Snapshot,
  { folder, compilerOptions }: ImportMap,
  file: string,
  loadsLate: boolean,
): Promise<OnLoadResult> {
  const text = sources[file] ?? "";
  if (TEXT_FILE.test(file)) return { loader: "text", contents: text };
  if (file.endsWith(".json")) return { loader: "json", contents: text };
  if (/\.d\.[cm]?ts$/.test(file)) return { loader: "empty", contents: "" };
  const loader = /[jt]sx?$/.exec(file)?.[0] as Loader;
  // The project's code finds the files beside it in the project, under the plugin's permissions.
  const location = isOwnSource(name, file)
    ? JSON.stringify(BUILD_ROOT + toVirtualPath(file))
    : `__rho.require("node:path").resolve(${JSON.stringify(posix.join(folder, file))})`;
  const code = addFileScope(location, text, loadsLate && isOwnSource(name, file) ? file : undefined);
  const contents = text.includes("sourceMappingURL") ? code + NO_MAP : code;
  const compiled = compilerOptions[file] && (await compileAlone(file, contents, loader, compilerOptions[file]));
  return { loader: compiled ? "js" : loader, resolveDir: createDeadEndFolder(text), contents: compiled || contents };
}
