// The files that the build holds, which a plugin sees under BUILD_ROOT. Reading them is no effect: they never change,
// and the build's id covers them. Every path here is absolute and normalized.
import type { Extent, Listing, LoaderPort } from "../../modules/stored-files.ts";
import { BUILD_ROOT } from "../../protocol.ts";

// The worker sets this global just before it evaluates this library.
const scope = globalThis as { __rhoFiles?: LoaderPort };
export const port = scope.__rhoFiles as LoaderPort;
delete scope.__rhoFiles;

export type BuildEntry =
  | { kind: "file"; realPath: string; size: number; extent: Extent }
  | { kind: "directory"; realPath: string; listing: Listing };

let root: Listing | undefined;

function readRoot(): Listing {
  const extent = port.findListing();
  return extent ? JSON.parse(port.readText(extent)) : {};
}

export const isBuildPath = (path: string): boolean => path === BUILD_ROOT || path.startsWith(`${BUILD_ROOT}/`);

/** Follows every link, so an entry is never one. */
export function findBuildEntry(path: string): BuildEntry | undefined {
  if (!isBuildPath(path)) return undefined;
  root ??= readRoot();
  let node: Listing | Extent = root;
  let realPath: string = BUILD_ROOT;
  for (const name of path.slice(BUILD_ROOT.length).split("/")) {
    if (name === "") continue;
    if (Array.isArray(node) || !Object.hasOwn(node, name)) return undefined;
    const child = node[name] as Listing[string];
    if (typeof child === "string") {
      const target = findBuildEntry(BUILD_ROOT + child);
      if (!target) return undefined;
      node = target.kind === "file" ? target.extent : target.listing;
      realPath = target.realPath;
    } else {
      node = child;
      realPath += `/${name}`;
    }
  }
  return Array.isArray(node)
    ? { kind: "file", realPath, size: node[1], extent: node }
    : { kind: "directory", realPath, listing: node };
}

/** Sorted by name. It is empty unless `path` is a folder. */
export function listBuildFolder(path: string): { name: string; kind: BuildEntry["kind"] }[] {
  const folder = findBuildEntry(path);
  const names = folder?.kind === "directory" ? Object.keys(folder.listing).sort() : [];
  return names.map((name) => ({ name, kind: findBuildEntry(`${path}/${name}`)?.kind ?? "file" }));
}

/** Reads up to `length` bytes. The result is empty unless `path` is a file. */
export function readBuildFile(path: string, position = 0, length = Number.POSITIVE_INFINITY): Uint8Array {
  const file = findBuildEntry(path);
  if (file?.kind !== "file" || position >= file.size) return new Uint8Array();
  return port.readBytes([file.extent[0] + position, Math.min(length, file.size - position)]);
}
