// The entry to `rho add`: opens a source, finds the plugin in it, and copies that into the plugins folder.
import { statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { findEntryFile, snapshotFolder } from "../../sandbox/compile/snapshot.ts";
import type { Dependencies } from "../dependencies.ts";
import type { ProposeResult } from "../propose/propose.ts";
import { findPlugin, readDeclaredField } from "./find.ts";
import { type FetchOptions, openGit } from "./git.ts";
import { listDifferingFiles, type PlaceResult, place } from "./place.ts";
import { parseSource, SHIPPED, type Source } from "./source.ts";
import { type OpenedSource, treeOnDisk } from "./tree.ts";

export interface AddOptions {
  /** The folder from which a relative path is resolved. */
  cwd: string;
  /** Picks one of a source's plugins. */
  name?: string;
  /** Replaces a different plugin of the same name, after saving a copy of it. */
  force?: boolean;
  signal: AbortSignal;
}

export interface AddResult extends ProposeResult {
  added: PlaceResult & { plugin: string; source: string };
}

export interface Shipped {
  /** `inFolder` says how the project's plugin of that name compares, if it has one. */
  plugins: { name: string; version: string; description: string; inFolder: "same" | "different" | null }[];
}

const openShipped = (name: string): OpenedSource => ({
  tree: treeOnDisk(SHIPPED, [name, `${name}.ts`]),
  label: `rho:${name}`,
  name,
});

async function open(source: Source, options: FetchOptions): Promise<OpenedSource> {
  if (source.kind === "shipped") return openShipped(source.name);
  if (source.kind === "git") return openGit(source.url, source.ref, options);
  // npm's libraries are slow to load.
  if (source.kind === "npm") return (await import("./npm.ts")).openNpm(source.spec, options);
  const { path } = source;
  const name = basename(path);
  if (statSync(path).isDirectory()) return { tree: treeOnDisk(path), label: path, name };
  // A path to `index.ts` means the plugin in the folder around it.
  if (/^index\.[jt]s$/.test(name)) return open({ kind: "path", path: dirname(path) }, options);
  return { tree: treeOnDisk(dirname(path), [name]), label: path, name };
}

/** Copies a plugin into the plugins folder. None of the source's code runs outside the sandbox. */
export async function copyPlugin(
  { folder, sandbox: { env }, events }: Dependencies<"folder" | "sandbox" | "events">,
  given: string,
  { cwd, name, force = false, signal }: AddOptions,
): Promise<AddResult["added"]> {
  const opened = await open(parseSource(given, cwd), { env, root: folder.root, signal });
  const found = await findPlugin(opened, name).finally(() => opened[Symbol.dispose]?.());
  const added = { plugin: found.name, source: opened.label };
  const placed = await place(folder, found, force, signal);
  if (placed.files.length > 0) events.emit("plugin.added", added);
  return { ...added, ...placed };
}

/** Lists the plugins that come with rho, and compares each with the one in `folder`. */
export async function shipped(folder: string): Promise<Shipped> {
  const plugins: Shipped["plugins"] = [];
  for (const [name, snapshot] of snapshotFolder(SHIPPED)) {
    if (Array.isArray(snapshot)) continue;
    const code = snapshot.sources[findEntryFile(snapshot)] ?? "";
    const differing = await listDifferingFiles(folder, await findPlugin(openShipped(name)));
    plugins.push({
      name,
      version: readDeclaredField(code, "version") ?? "",
      description: readDeclaredField(code, "description") ?? "",
      inFolder: differing ? (differing.length > 0 ? "different" : "same") : null,
    });
  }
  return { plugins };
}
