// Reads plugins' source files from the plugins folder.
import { type Dirent, lstatSync, readdirSync, readFileSync, type Stats } from "node:fs";
import { join } from "node:path";
import { formatBytes } from "../../base/bytes.ts";
import { errorCode, errorMessage } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import { COARSEST_TICK_MS, hasStamp } from "../../base/file-stamp.ts";
import { byName } from "../../base/text.ts";
import { hashSources, type Sources } from "../build.ts";
import { MAX } from "../limits.ts";
import type { Place } from "../place.ts";
import { CompileError, type Problem } from "./problem.ts";

/** A plugin's files, read once. The compiler never reads the disk again, so a later edit can't slip into a build. */
export interface Snapshot {
  name: string;
  sources: Sources;
  sourceHash: string;
}

const PLUGIN_NAME = /^[\p{L}\p{N}][\p{L}\p{N}\p{M} ._-]{0,63}$/u;
/** Whether a new file or folder of this name would be read as that plugin. */
export const isPluginName = (name: string): boolean =>
  PLUGIN_NAME.test(name) && !/^(rho|node_modules)$|\.(d|test)(\.|$)/.test(name);
export const CODE_FILE = /\.[cm]?[jt]s$/;
/** Importing one of these gives its text. */
export const TEXT_ENDINGS = ["txt", "md", "csv", "tsv", "html", "xml", "css", "svg", "sql", "toml", "yaml", "yml"];
export const TEXT_FILE = new RegExp(`\\.(${TEXT_ENDINGS.join("|")})$`);

/** Editors' swap and backup files have other extensions, so a save in progress never changes a plugin. */
export const isSourceFile = (name: string): boolean =>
  (CODE_FILE.test(name) || TEXT_FILE.test(name) || name.endsWith(".json")) &&
  !/^\.|\.test\.[^.]+$|^(package-lock|npm-shrinkwrap|[jt]sconfig)\.json$|^pnpm-.*\.yaml$/.test(name);

export const isSourceFolder = (name: string): boolean => !name.startsWith(".") && name !== "node_modules";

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

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Each file and folder of a plugin, with its stats from just before it was read. */
type Visited = [path: string, stats: Stats][];

function readSources(folder: string, paths: string[], visited: Visited): Sources {
  const sources: Sources = {};
  let bytes = 0;
  function read(path: string): void {
    const absolute = join(folder, path);
    const stats = lstatSync(absolute);
    visited.push([absolute, stats]);
    // A link could pull any file of this machine into a build, and into an error message that a model reads.
    if (stats.isSymbolicLink()) throw errorAt("unreadable", path, "This is a symbolic link. Copy the file in instead.");
    bytes += stats.isFile() ? stats.size : 0;
    if (bytes > MAX.sourceBytes || visited.length > MAX.sourceFiles) {
      const limit = `${formatBytes(MAX.sourceBytes)} in ${MAX.sourceFiles} files and folders`;
      const message = `A plugin's sources may be ${limit} at most. Read large data with a permission.`;
      throw errorAt("too_large", path, message);
    }
    if (stats.isFile()) sources[path.normalize("NFC")] = decodeSource(path, readFileSync(absolute));
    if (!stats.isDirectory()) return;
    for (const entry of readdirSync(absolute, { withFileTypes: true })) {
      const wanted = entry.isDirectory() ? isSourceFolder(entry.name) : isSourceFile(entry.name);
      if (wanted) read(`${path}/${entry.name}`);
    }
  }
  for (const path of paths) read(path);
  return sources;
}

/** Normalizes line endings, so that a checkout on any system gives the same source hash. */
function decodeSource(path: string, bytes: Uint8Array): string {
  const text = orUndefined(() => utf8.decode(bytes));
  if (text === undefined) throw errorAt("unreadable", path, "This file is not UTF-8 text. Save it as UTF-8.");
  return text.replace(/\r\n?/g, "\n");
}

function toPluginName(entry: Dirent): string | undefined {
  if (/^[._]|\.d\.ts$|\.test\./.test(entry.name) || entry.name === "node_modules") return undefined;
  const isFolder = entry.isDirectory() || (entry.isSymbolicLink() && !entry.name.includes("."));
  return (isFolder ? entry.name : /^(.+)\.[jt]s$/.exec(entry.name)?.[1])?.normalize("NFC");
}

/** Returns nothing for a folder with no code in it, which is not a plugin. */
function toSnapshot(name: string, sources: Sources): Snapshot | undefined {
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
  if (!findEntryFile({ name, sources })) {
    const remedy = 'Add one, or start the folder\'s name with "_" if it is not a plugin.';
    throw errorAt("no_export", first, `The folder ${name} has no index.ts. ${remedy}`);
  }
  return { name, sources, sourceHash: hashSources(sources) };
}

interface CacheEntry {
  /** The names in the plugins folder that belong to the plugin. */
  paths: string[];
  found: Snapshot | Problem[] | undefined;
  /** The stats that let the next `read` skip this plugin. Absent if reading failed, or a file changed too recently. */
  visited?: Visited;
}

function readPlugin(folder: string, name: string, paths: string[]): CacheEntry {
  const visited: Visited = [];
  // A file that was written within one tick of the disk's clock could be written again and keep its stats.
  const settledBy = Date.now() - COARSEST_TICK_MS;
  try {
    const found = toSnapshot(name, readSources(folder, paths, visited));
    const isSettled = visited.every(([, { ctimeMs, mtimeMs }]) => Math.max(ctimeMs, mtimeMs) < settledBy);
    return { paths, found, visited: isSettled ? visited : undefined };
  } catch (error) {
    const remedy = errorCode(error) === "ENOENT" ? "It was changing: propose again." : "Check its owner and mode.";
    const unreadable = errorAt("unreadable", paths[0] ?? name, `${errorMessage(error)}. ${remedy}`);
    return { paths, found: (error instanceof CompileError ? error : unreadable).toProblems(name) };
  }
}

function isUnchanged([path, before]: Visited[number]): boolean {
  const now = orUndefined(() => lstatSync(path));
  return hasStamp(before, now);
}

/** Reads a plugins folder repeatedly. Like git, it checks every file's stats and opens only what has changed. */
export class FolderReader {
  readonly #folder: string;
  #cache = new Map<string, CacheEntry>();

  constructor(folder: string) {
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
      const isFresh = cached?.paths.join("/") === paths.join("/") && cached.visited?.every(isUnchanged);
      const current = isFresh ? cached : readPlugin(this.#folder, name, paths);
      this.#cache.set(name, current);
      if (current.found) all.set(name, current.found);
    }
    return all;
  }

  /** Makes the next `read` open every file. */
  invalidate(): void {
    this.#cache.clear();
  }
}

export const snapshotFolder = (folder: string): Map<string, Snapshot | Problem[]> => new FolderReader(folder).read();
