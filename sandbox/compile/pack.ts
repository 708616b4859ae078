// Packs files into the form that a build stores, which modules/stored-files.ts describes.
import { promisify } from "node:util";
import { zstdCompress } from "node:zlib";
import pLimit from "p-limit";
import { byName } from "../../base/text.ts";
import { type Bundle, hashChunk } from "../build.ts";
import { CHUNK_BYTES, type Extent, type FileIndex, type Listing } from "../modules/stored-files.ts";
import { toFileBytes } from "./data-files.ts";
import type { Imports } from "./imports.ts";
import { toVirtualPath } from "./own-files.ts";
import type { PackageTree } from "./packages/tree.ts";
import { pickOwnSources } from "./project/import-map.ts";

export interface PackedFiles {
  index: FileIndex;
  /** The compressed chunks, by hash. */
  chunks: Map<string, Uint8Array>;
}

const compress = promisify(zstdCompress);

/** These go last in their package, so that loading it reads few chunks. */
const SELDOM_READ = /\.(map|[cm]?tsx?|md|flow)$/;
const rank = (path: string): number => (path === "package.json" ? 0 : SELDOM_READ.test(path) ? 2 : 1);

/** A tree's order depends on which download ended first, and a build's id must not. */
const sortByPath = <T>(entries: Map<string, T>): [string, T][] => [...entries].sort(([a], [b]) => byName(a, b));

/** Does nothing if a file is in the way, as in a tarball that has both `a` and `a/b`. */
function addToListing(root: Listing, path: string, entry: Extent | string): void {
  const names = path.slice(1).split("/");
  const last = names.pop() ?? "";
  let folder = root;
  for (const name of names) {
    folder[name] ??= Object.create(null) as Listing;
    const next = folder[name];
    if (typeof next === "string" || Array.isArray(next)) return;
    folder = next;
  }
  folder[last] ??= entry;
}

/** `own` holds the plugin's own files, by their virtual paths. */
async function packFiles(own: Map<string, Uint8Array>, tree: PackageTree): Promise<PackedFiles> {
  const listing: Listing = Object.create(null);
  /** The parts of each chunk. They are joined only when it is compressed, so that few copies exist at a time. */
  const pieces: Uint8Array[][] = [];
  let position = 0;

  function append(content: Uint8Array): Extent {
    const extent: Extent = [position, content.length];
    for (let rest = content; rest.length > 0; ) {
      const piece = rest.subarray(0, CHUNK_BYTES - (position % CHUNK_BYTES));
      if (position % CHUNK_BYTES === 0) pieces.push([]);
      pieces.at(-1)?.push(piece);
      position += piece.length;
      rest = rest.subarray(piece.length);
    }
    return extent;
  }

  function addGroup(prefix: string, files: Map<string, Uint8Array>): void {
    const sorted = [...files].sort(([a], [b]) => rank(a) - rank(b) || byName(a, b));
    for (const [path, content] of sorted) addToListing(listing, prefix + path, append(content));
    position = pieces.length * CHUNK_BYTES;
  }

  for (const [root, { files }] of sortByPath(tree.packages)) addGroup(`${root}/`, files);
  for (const [path, target] of sortByPath(tree.links)) addToListing(listing, path, target);
  addGroup("", own);
  const extent = append(Buffer.from(JSON.stringify(listing)));
  const chunks = await pLimit(4).map(pieces, async (parts): Promise<[string, Uint8Array]> => {
    const chunk = await compress(Buffer.concat(parts));
    return [hashChunk(chunk), chunk];
  });
  return { index: { chunks: chunks.map(([hash]) => hash), listing: extent }, chunks: new Map(chunks) };
}

/** A build holds no files if it has no packages, and its code never asks where it is. */
export async function packIfUsed({ snapshot, tree }: Imports, { code }: Bundle): Promise<PackedFiles | undefined> {
  if (tree.packages.size === 0 && !/__rhoFile|"node:module"/.test(code)) return undefined;
  const own = Object.entries(pickOwnSources(snapshot.name, snapshot.sources)).map(
    ([file, text]) => [toVirtualPath(file), toFileBytes(file, text)] as const,
  );
  return packFiles(new Map(own), tree);
}
