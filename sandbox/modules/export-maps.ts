// Reads the `exports` and `imports` of a package.json, by the algorithm in Node's documentation of ES modules.
import { isObject } from "../../base/json.ts";

/** How a module is asked for. It is one of the conditions that a map can test. */
export type RequestKind = "import" | "require";

const NODE_CONDITIONS = new Set(["node", "module-sync", "default"]);

/** Returns null if the map hides the subpath, and undefined if no condition matches. */
function pickTarget(target: unknown, kind: RequestKind): string | null | undefined {
  if (typeof target === "string" || target === null) return target;
  const choices = Array.isArray(target)
    ? target
    : Object.entries(isObject(target) ? target : {}).flatMap(([condition, choice]) =>
        condition === kind || NODE_CONDITIONS.has(condition) ? [choice] : [],
      );
  for (const choice of choices) {
    const picked = pickTarget(choice, kind);
    if (picked !== undefined) return picked;
  }
  return undefined;
}

/** Looks up a subpath, such as `./sync` or `#dep`. Of the patterns that match it, the most specific one counts. */
export function lookUpSubpath(map: Record<string, unknown>, subpath: string, kind: RequestKind): string | undefined {
  if (Object.hasOwn(map, subpath) && !subpath.includes("*")) return pickTarget(map[subpath], kind) ?? undefined;
  const matches = (key: string): boolean => {
    const [start = "", end] = key.split("*");
    return end !== undefined && subpath.length >= key.length && subpath.startsWith(start) && subpath.endsWith(end);
  };
  const [pattern] = Object.keys(map)
    .filter(matches)
    .sort((a, b) => b.indexOf("*") - a.indexOf("*") || b.length - a.length);
  if (pattern === undefined) return undefined;
  const star = pattern.indexOf("*");
  const matched = subpath.slice(star, subpath.length - (pattern.length - star - 1));
  return pickTarget(map[pattern], kind)?.replaceAll("*", () => matched);
}

export function lookUpExport(exports: unknown, subpath: string, kind: RequestKind): string | undefined {
  const hasSubpaths = isObject(exports) && Object.keys(exports)[0]?.startsWith(".");
  return lookUpSubpath(hasSubpaths ? exports : { ".": exports }, subpath, kind);
}
