import { existsSync, readdirSync, readFileSync } from "node:fs";
import { extname, join } from "node:path";
import { INSTALLATION } from "../../base/installation.ts";

const TYPES = new Map([
  [".html", "text/html; charset=utf-8"],
  [".js", "text/javascript; charset=utf-8"],
  [".css", "text/css; charset=utf-8"],
  [".svg", "image/svg+xml"],
]);

/** Reads the built page's files up front, keyed by URL path, so that no request's path ever reaches the disk. */
export function loadPageFiles(): Map<string, { type: string; body: Buffer }> {
  const folder = join(INSTALLATION, "dist/console");
  const served = (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => {
    const type = TYPES.get(extname(name));
    const path = name === "index.html" ? "/" : `/${name}`;
    return type ? [[path, { type, body: readFileSync(join(folder, name)) }] as const] : [];
  });
  return new Map(served);
}
