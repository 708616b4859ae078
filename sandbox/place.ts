import { SourceMap } from "node:module";
import type { Bundle } from "./build.ts";
import { BUNDLE_FILE } from "./protocol.ts";

/** A line of a plugin's source. `file` is a path from the plugins folder. */
export interface Place {
  file: string;
  line: number;
}

/** The esbuild namespace of the plugin's own files. In a source map, their names start with `plugin:`. */
export const OWN_NAMESPACE = "plugin";

const FRAME = new RegExp(`${RegExp.escape(BUNDLE_FILE)}:(\\d{1,9}):(\\d{1,9})`, "g");

/** Returns a function that maps a stack trace to its innermost line in the plugin's own source. */
export function createPlaceFinder(bundle: Bundle): (stack: string | undefined) => Place | undefined {
  let map: SourceMap | undefined;
  return (stack) => {
    for (const [, line, column] of stack?.matchAll(FRAME) ?? []) {
      map ??= new SourceMap(JSON.parse(bundle.map));
      const entry = map.findEntry(Number(line) - 1, Number(column) - 1);
      if (!("originalSource" in entry) || entry.generatedLine !== Number(line) - 1) continue;
      if (!entry.originalSource?.startsWith(`${OWN_NAMESPACE}:`)) continue;
      return { file: entry.originalSource.slice(OWN_NAMESPACE.length + 1), line: entry.originalLine + 1 };
    }
    return undefined;
  };
}
