// Finds and loads the plugin's own files for the bundler.
import { posix } from "node:path";
import type { Loader, OnLoadResult, OnResolveResult } from "esbuild";
import { OWN_NAMESPACE } from "../place.ts";
import { addFileScope } from "./file-scope.ts";
import { PLUGINS_ROOT, type Snapshot, TEXT_FILE } from "./snapshot.ts";

/** Appended to a file to override its source map comment: esbuild follows the last one, even to a real file. */
const NO_MAP = `\n//# sourceMappingURL=data:application/json;base64,${btoa('{"version":3,"sources":[],"mappings":""}')}`;

export const refuse = (code: string, text: string): OnResolveResult => ({ errors: [{ text, detail: code }] });

/** The absolute, virtual path of one of the snapshot's files. */
export const toVirtualPath = (file: string): string => posix.join(PLUGINS_ROOT, file);

/**
 * For a partly computed path, such as `"../" + name`, esbuild skips its plugins and lists the importing file's folder.
 * Each file is therefore given a folder that can't exist, and is too deep for the file's `../` to climb out of.
 */
export const createDeadEndFolder = (text: string): string => `/dev/null${"/_".repeat(text.split("../").length)}`;

export function loadOwnFile({ sources }: Snapshot, file: string): OnLoadResult {
  const text = sources[file] ?? "";
  if (TEXT_FILE.test(file)) return { loader: "text", contents: text };
  if (file.endsWith(".json")) return { loader: "json", contents: text };
  const loader: Loader = /\.[cm]?ts$/.test(file) ? "ts" : "js";
  const code = addFileScope(toVirtualPath(file), text);
  return {
    loader,
    resolveDir: createDeadEndFolder(text),
    contents: text.includes("sourceMappingURL") ? code + NO_MAP : code,
  };
}

export function resolveOwnFile({ sources }: Snapshot, importer: string, specifier: string): OnResolveResult {
  const path = posix.join(posix.dirname(importer), specifier).replace(/\/$/, "").normalize("NFC");
  const candidates = [path, path.replace(/\.([cm]?)js$/, ".$1ts")].concat(
    [".ts", ".js", ".json", "/index.ts", "/index.js"].map((end) => path + end),
  );
  const found = candidates.find((candidate) => Object.hasOwn(sources, candidate));
  if (found && !specifier.startsWith("/")) return { path: found, namespace: OWN_NAMESPACE };
  const remedy = importer.includes("/")
    ? "A plugin can import only code, JSON and text files in its own folder."
    : "To have several files, make the plugin a folder with an index.ts, and put them in it.";
  return refuse("bad_import", `"${specifier}" is not one of this plugin's files. ${remedy}`);
}
