// Packages are unpacked into memory, never to disk, so a path or link in a tarball can't reach a real file. The layout
// is pnpm's: each package has a folder of its own, beside links to its dependencies.
import { posix } from "node:path";
import { entries } from "tar";
import { formatBytes } from "../../../base/bytes.ts";
import { errorMessage } from "../../../base/errors.ts";
import { PACKAGE_STORE } from "../../modules/stored-files.ts";
import { CompileError, compileError } from "../problem.ts";
import { formatPackage, type Resolution, type ResolvedPackage } from "./graph.ts";
import { MAX_PACKAGES, overLimit } from "./limits.ts";
import { PackageTree } from "./tree.ts";

const storeEntry = (chosen: ResolvedPackage): string => `${PACKAGE_STORE}/${formatPackage(chosen).replace("/", "+")}`;
const packageRoot = (chosen: ResolvedPackage): string => `${storeEntry(chosen)}/node_modules/${chosen.name}`;

/** `total` counts what all of the plugin's tarballs have held so far. */
async function readTarball(
  chosen: ResolvedPackage,
  total: { bytes: number; entries: number },
): Promise<Map<string, Uint8Array>> {
  const files = new Map<string, Uint8Array>();
  try {
    for await (const entry of entries(chosen.tarball)) {
      total.bytes += entry.size;
      if (total.bytes > MAX_PACKAGES.unpackedBytes)
        throw overLimit(`${formatBytes(MAX_PACKAGES.unpackedBytes)} unpacked`);
      if (++total.entries > MAX_PACKAGES.files) throw overLimit(`${MAX_PACKAGES.files} files`);
      // Drops the tarball's top folder, whatever its name. A path that leaves the package with `..` is skipped.
      const path = posix.join(...entry.path.replace(/^\.\//, "").split("/").slice(1));
      if (entry.type.endsWith("File") && !/^\.\.?(\/|$)/.test(path)) files.set(path, await entry.bytes());
    }
    return files;
  } catch (error) {
    if (error instanceof CompileError) throw error;
    const message = `${formatPackage(chosen)} can't be unpacked: ${errorMessage(error)}. Use another version.`;
    throw compileError("install_failed", message);
  }
}

/** `pluginFolder` is the virtual path of the plugin's own files. */
export async function unpack(pluginFolder: string, { plugin, packages }: Resolution): Promise<PackageTree> {
  const tree = new PackageTree();
  const total = { bytes: 0, entries: 0 };
  const link = (from: string, alias: string, chosen: ResolvedPackage): void =>
    tree.link(`${from}/node_modules/${alias}`, packageRoot(chosen));
  for (const chosen of packages)
    tree.addPackage(packageRoot(chosen), formatPackage(chosen), await readTarball(chosen, total));
  for (const [alias, chosen] of plugin.dependencies) {
    link(pluginFolder, alias, chosen);
    // Every package can import every other, as under npm's flat layout: many import one that they don't list.
    link(PACKAGE_STORE, alias, chosen);
  }
  for (const chosen of packages) {
    for (const [alias, dependency] of chosen.dependencies) link(storeEntry(chosen), alias, dependency);
    link(PACKAGE_STORE, chosen.name, chosen);
  }
  return tree;
}
