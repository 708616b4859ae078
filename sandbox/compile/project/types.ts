// Prepares a plugin's sources for the type check, which knows neither the project's aliases nor where links lead.
import { MODULE_FILE } from "../file-types.ts";
import { toVirtualPath } from "../own-files.ts";
import type { Snapshot } from "../snapshot.ts";
import { findByPath, findInMap, IMPORT_MAP, isOwnSource, readImportMap } from "./import-map.ts";
import { findSpecifiers } from "./specifiers.ts";

/** Lists each source's virtual path and text. An import that leads into the project names its virtual path. */
export function listCheckedFiles({ name, sources: built, project }: Snapshot): [path: string, text: string][] {
  const sources = project?.withTypes ?? built;
  const map = readImportMap(sources);
  function redirectImports(file: string, code: string): string {
    let [result, copied] = ["", 0];
    for (const { text, start } of findSpecifiers(code, file)) {
      const target = findInMap(map, file, text) ?? findByPath(sources, file, text);
      if (!target || (typeof target === "string" && isOwnSource(name, target) && text.startsWith("./"))) continue;
      const path =
        typeof target === "string" ? toVirtualPath(target).replace(/\.d\.([cm]?)ts$/, ".$1js") : target.specifier;
      result += code.slice(copied, start) + path.replace(/["'`\\$]/g, "\\$&");
      copied = start + text.length;
    }
    return result + code.slice(copied);
  }
  return Object.entries(sources)
    .filter(([file]) => file !== IMPORT_MAP)
    .map(([file, text]) => [
      toVirtualPath(file),
      sources[IMPORT_MAP] && MODULE_FILE.test(file) ? redirectImports(file, text) : text,
    ]);
}
