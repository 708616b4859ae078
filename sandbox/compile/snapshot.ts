// Reads plugins' source files from the plugins folder.
import { type Dirent, lstatSync, readdirSync, readFileSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { formatBytes } from "../../base/bytes.ts";
import { errorCode, errorMessage } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import { COARSEST_TICK_MS, hasStamp } from "../../base/file-stamp.ts";
import { realPath } from "../../base/paths.ts";
import { byName } from "../../base/text.ts";
import { hashSources, type Sources } from "../build.ts";
import { MAX } from "../limits.ts";
import type { Place } from "../place.ts";
import { holdsKey } from "../secrets/holds-key.ts";
import { encodeDataFile, isDataFile, readsOwnFolder } from "./data-files.ts";
import { CODE_FILE, isImportable, isSourceFile, isSourceFolder } from "./file-types.ts";
import { CompileError, type Problem } from "./problem.ts";
import { decodeSource, findObjection, type ProjectBounds, ProjectDisk } from "./project/disk.ts";
import { type Traced, traceImports } from "./project/trace.ts";

/** A plugin's files, read once. The compiler never reads the disk again, so a later edit can't slip into a build. */
export interface Snapshot {
  name: string;
  /** Its own files, and those that it imports from the project. */
  sources: Sources;
  sourceHash: string;
  /** What else its imports from the project gave. A build doesn't keep it. */
  project?: Omit<Traced, "sources">;
}

const PLUGIN_NAME = /^[\p{L}\p{N}][\p{L}\p{N}\p{M} ._-]{0,63}$/u;
/** Whether a new file or folder of this name would be read as that plugin. */
export const isPluginName = (name: string): boolean =>
  PLUGIN_NAME.test(name) && !/^(rho|node_modules)$|\.(d|test)(\.|$)/.test(name);

/** The file at which a plugin starts, as a path from the plugins folder. */
export const findEntryFile = ({ name, sources }: Pick<Snapshot, "name" | "sources">): string =>
  [".ts", ".js", "/index.ts", "/index.js"].map((end) => name + end).find((file) => file in sources) ?? "";

/** The virtual path of the plugins folder, for the type check and for resolving packages. */
export const PLUGINS_ROOT = "/plugins/";

/** Finds the first line of a file, at or after line `from`, that contains `word`. Falls back to line `from`. */
export function findWord(sources: Sources, file: string, word: string | RegExp = "", from = 1): Place {
  const lines = (sources[file] ?? "").split("\n").slice(from - 1);
  const index = lines.findIndex((line) => (word instanceof RegExp ? word.test(line) : line.includes(word)));
  return { file, line: from + Math.max(0, index) };
}

const errorAt = (code: string, file: string, message: string): CompileError =>
  new CompileError({ code, file, line: 1, message });

/** Each path that a plugin's sources depend on, with its stats from just before it was read. */
type Visited = Map<string, Stats | undefined>;

/** Follows a link among a plugin's files, or checks a file that one leads to. */
function followLink(absolute: string, path: string, disk: ProjectDisk | undefined): Stats {
  const real = realPath(absolute);
  // Without this check, a link could pull any file of this machine into a build, and into an error that a model reads.
  const objection = disk ? findObjection(disk.bounds, real, real) : "can't be followed here. Copy the file in instead.";
  if (objection) throw errorAt("unreadable", path, `This symbolic link ${objection}`);
  const stats = disk?.stat(real);
  disk?.stat(absolute);
  if (stats && (stats.isDirectory() || isImportable(real))) return stats;
  throw errorAt("unreadable", path, "This symbolic link leads to no code, JSON or text. Fix it, or remove it.");
}

function readSources(folder: string, paths: string[], visited: Visited, disk: ProjectDisk | undefined): Sources {
  const sources: Sources = {};
  const dataFiles: string[] = [];
  let [bytes, count] = [0, 0];
  function read(path: string, isBehindLink: boolean): void {
    const absolute = join(folder, path);
    const own = lstatSync(absolute);
    const isLinked = isBehindLink || own.isSymbolicLink();
    const stats = isLinked ? followLink(absolute, path, disk) : own;
    visited.set(absolute, stats);
    bytes += stats.isFile() ? stats.size : 0;
    if (bytes > MAX.sourceBytes || ++count > MAX.sourceFiles) {
      const limit = `${formatBytes(MAX.sourceBytes)} in ${MAX.sourceFiles} files and folders`;
      const message = `A plugin's sources may be ${limit} at most. Read large data with a permission.`;
      throw errorAt("too_large", path, message);
    }
    if (stats.isFile()) {
      const text = decodeSource(readFileSync(absolute));
      if (text === undefined) throw errorAt("unreadable", path, "This file is not UTF-8 text. Save it as UTF-8.");
      sources[path.normalize("NFC")] = text;
    }
    if (!stats.isDirectory()) return;
    for (const entry of readdirSync(absolute, { withFileTypes: true })) {
      const wanted = entry.isDirectory() ? isSourceFolder(entry.name) : isSourceFile(entry.name);
      if (wanted) read(`${path}/${entry.name}`, isLinked);
      else if (
        entry.isFile() &&
        isDataFile(entry.name) &&
        !(isLinked && holdsKey(entry.name, join(absolute, entry.name)))
      )
        dataFiles.push(`${path}/${entry.name}`);
    }
  }
  for (const path of paths) read(path, false);
  return dataFiles.length > 0 && readsOwnFolder(sources)
    ? { ...sources, ...readDataFiles(folder, dataFiles, visited) }
    : sources;
}

/** No path is itself a link, and any link on the way to it has been checked. */
function readDataFiles(folder: string, paths: string[], visited: Visited): Sources {
  const sources: Sources = {};
  let bytes = 0;
  for (const [index, path] of paths.entries()) {
    const stats = lstatSync(join(folder, path));
    visited.set(join(folder, path), stats);
    bytes += stats.size;
    if (bytes > MAX.dataBytes || index >= MAX.sourceFiles) {
      const limit = `${formatBytes(MAX.dataBytes)} in ${MAX.sourceFiles} files`;
      throw errorAt("too_large", path, `A plugin's data files may be ${limit} at most. Read more with a permission.`);
    }
    if (stats.isFile()) sources[path.normalize("NFC")] = encodeDataFile(readFileSync(join(folder, path)));
  }
  return sources;
}

function toPluginName(entry: Dirent): string | undefined {
  if (/^[._]|\.d\.ts$|\.test\./.test(entry.name) || entry.name === "node_modules") return undefined;
  const isFolder = entry.isDirectory() || (entry.isSymbolicLink() && !entry.name.includes("."));
  return (isFolder ? entry.name : /^(.+)\.[jt]s$/.exec(entry.name)?.[1])?.normalize("NFC");
}

/** Returns nothing for a folder with no code in it, which is not a plugin. */
function toSnapshot(name: string, sources: Sources, folder: string, disk?: ProjectDisk): Snapshot | undefined {
  const files = Object.keys(sources);
  const [first] = files.filter((file) => CODE_FILE.test(file));
  if (first === undefined) return undefined;
  if (!PLUGIN_NAME.test(name) || name === "rho") {
    const rule = 'letters, digits, hyphens, dots, underscores and spaces, 64 at most, and not "rho"';
    throw errorAt("invalid_name", first, `A plugin's name is made of ${rule}. Rename it.`);
  }
  const roots = new Set(files.map((file) => file.split("/")[0]));
  if (roots.size > 1) {
    throw errorAt("invalid_name", first, `${[...roots].join(" and ")} both claim the name "${name}". Keep one.`);
  }
  const entry = findEntryFile({ name, sources });
  if (!entry) {
    const remedy = 'Add one, or start the folder\'s name with "_" if it is not a plugin.';
    throw errorAt("no_export", first, `The folder ${name} has no index.ts. ${remedy}`);
  }
  const traced = disk && traceImports({ name, entry, sources }, folder, disk);
  if (!traced) return { name, sources, sourceHash: hashSources(sources) };
  const { sources: all, ...project } = traced;
  return { name, sources: all, sourceHash: hashSources(all), project };
}

interface CacheEntry {
  /** The names in the plugins folder that belong to the plugin. */
  paths: string[];
  found: Snapshot | Problem[] | undefined;
  /** The stats that let the next `read` skip this plugin. Absent if reading failed, or a file changed too recently. */
  visited?: Visited;
  /** The paths that its imports and links made rho look at. */
  reached: string[];
}

function readPlugin(folder: string, name: string, paths: string[], bounds?: ProjectBounds): CacheEntry {
  const disk = bounds && new ProjectDisk(bounds);
  const own: Visited = new Map();
  // A file that was written within one tick of the disk's clock could be written again and keep its stats.
  const settledBy = Date.now() - COARSEST_TICK_MS;
  try {
    const found = toSnapshot(name, readSources(folder, paths, own, disk), folder, disk);
    const visited = new Map([...own, ...(disk?.seen ?? [])]);
    const isSettled = visited.values().every((stats) => !stats || Math.max(stats.ctimeMs, stats.mtimeMs) < settledBy);
    return { paths, found, visited: isSettled ? visited : undefined, reached: [...(disk?.seen.keys() ?? [])] };
  } catch (error) {
    const remedy = errorCode(error) === "ENOENT" ? "It was changing: propose again." : "Check its owner and mode.";
    const unreadable = errorAt("unreadable", paths[0] ?? name, `${errorMessage(error)}. ${remedy}`);
    const found = (error instanceof CompileError ? error : unreadable).toProblems(name);
    return { paths, found, reached: [...(disk?.seen.keys() ?? [])] };
  }
}

function isUnchanged([path, before]: [string, Stats | undefined]): boolean {
  const now = orUndefined(() => statSync(path, { throwIfNoEntry: false }));
  return before ? hasStamp(before, now) : !now;
}

/** Reads a plugins folder repeatedly. Like git, it checks every file's stats and opens only what has changed. */
export class FolderReader {
  readonly #folder: string;
  readonly #bounds: ProjectBounds | undefined;
  #cache = new Map<string, CacheEntry>();

  /** Without `bounds`, a plugin can be no link, and its imports are not followed into the project. */
  constructor(folder: string, bounds?: ProjectBounds) {
    this.#bounds = bounds;
    this.#folder = folder;
  }

  /** Returns each plugin's snapshot, or why it can't be read, by name. Throws if the folder can't be listed. */
  read(): Map<string, Snapshot | Problem[]> {
    const entries = readdirSync(this.#folder, { withFileTypes: true }).sort((a, b) => byName(a.name, b.name));
    const previous = this.#cache;
    this.#cache = new Map();
    const all = new Map<string, Snapshot | Problem[]>();
    for (const [name, group] of Map.groupBy(entries, toPluginName)) {
      if (name === undefined) continue;
      const paths = group.map((entry) => entry.name);
      const cached = previous.get(name);
      const isFresh = cached?.paths.join("/") === paths.join("/") && cached.visited?.entries().every(isUnchanged);
      const current = isFresh ? cached : readPlugin(this.#folder, name, paths, this.#bounds);
      this.#cache.set(name, current);
      if (current.found) all.set(name, current.found);
    }
    return all;
  }

  /** The paths beyond the plugins' own files on which the last `read` depended, whether or not they exist. */
  listReached(): Set<string> {
    return new Set(this.#cache.values().flatMap(({ reached }) => reached));
  }

  /** Makes the next `read` open every file. */
  invalidate(): void {
    this.#cache.clear();
  }
}

export const snapshotFolder = (folder: string, bounds?: ProjectBounds): Map<string, Snapshot | Problem[]> =>
  new FolderReader(folder, bounds).read();
