import { type Dirent, lstatSync, readdirSync, readFileSync, type Stats } from "node:fs";
import { join } from "node:path";
import { formatBytes } from "../../base/bytes.ts";
import { errorCode, errorMessage } from "../../base/errors.ts";
import { byName } from "../../base/text.ts";
import { hashSources, type Sources } from "../build.ts";
import { MAX } from "../limits.ts";
import type { Place } from "../place.ts";
import { CompileError, type Problem } from "./problem.ts";

/** A plugin's files, read once. Every later step reads only this. */
export interface Snapshot {
  name: string;
  sources: Sources;
  sourceHash: string;
}

export const PLUGIN_NAME = /^[\p{L}\p{N}][\p{L}\p{N}\p{M} ._-]{0,63}$/u;
/** Whether a new file or folder of this name would be read as that plugin. */
export const isPluginName = (name: string): boolean =>
  PLUGIN_NAME.test(name) && !/^(rho|node_modules)$|\.(d|test)(\.|$)/.test(name);
export const CODE_FILE = /\.[cm]?[jt]s$/;
/** Importing one of these gives its text. */
export const TEXT_ENDINGS = ["txt", "md", "csv", "tsv", "html", "xml", "css", "svg", "sql", "toml", "yaml", "yml"];
export const TEXT_FILE = new RegExp(`\\.(${TEXT_ENDINGS.join("|")})$`);

/** Editors' swap and backup files end otherwise, so a save in progress never changes a plugin. */
export const isSourceFile = (name: string): boolean =>
  (CODE_FILE.test(name) || TEXT_FILE.test(name) || name.endsWith(".json")) &&
  !/^\.|\.test\.[^.]+$|^(package-lock|npm-shrinkwrap|[jt]sconfig)\.json$|^pnpm-.*\.yaml$/.test(name);

export const isSourceFolder = (name: string): boolean => !name.startsWith(".") && name !== "node_modules";

/** The file at which a plugin starts, as a path from the plugins folder. */
export const findEntryFile = ({ name, sources }: Pick<Snapshot, "name" | "sources">): string =>
  [".ts", ".js", "/index.ts", "/index.js"].map((end) => name + end).find((file) => file in sources) ?? "";

/** Where the plugins folder seems to be, to the type check and to a search for packages. */
export const PLUGINS_ROOT = "/plugins/";

/** The first line of a file, starting at `from`, that has `word`; or else that line itself. */
export function findWord(sources: Sources, file: string, word: string | RegExp = "", from = 1): Place {
  const lines = (sources[file] ?? "").split("\n").slice(from - 1);
  const index = lines.findIndex((line) => (word instanceof RegExp ? word.test(line) : line.includes(word)));
  return { file, line: from + Math.max(0, index) };
}

const refusal = (code: string, file: string, message: string): CompileError =>
  new CompileError({ code, file, line: 1, message });

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Hears of each file and folder, just before it is read. */
type Meet = (path: string, stats: Stats) => void;

class Reader {
  readonly sources: Sources = {};
  readonly #folder: string;
  readonly #meet: Meet | undefined;
  #bytes = 0;
  #entries = 0;

  constructor(folder: string, meet: Meet | undefined) {
    this.#folder = folder;
    this.#meet = meet;
  }

  read(path: string): void {
    const absolute = join(this.#folder, path);
    const stats = lstatSync(absolute);
    this.#meet?.(absolute, stats);
    // A link could pull any file of this machine into a build, and into an error message that a model reads.
    if (stats.isSymbolicLink()) throw refusal("unreadable", path, "This is a symbolic link. Copy the file in instead.");
    this.#bytes += stats.isFile() ? stats.size : 0;
    if (this.#bytes > MAX.sourceBytes || ++this.#entries > MAX.sourceFiles) {
      const limit = `${formatBytes(MAX.sourceBytes)} in ${MAX.sourceFiles} files and folders`;
      throw refusal(
        "too_large",
        path,
        `A plugin's sources may be ${limit} at most. Read large data with a permission.`,
      );
    }
    if (stats.isFile()) this.sources[path.normalize("NFC")] = this.#text(path, readFileSync(absolute));
    if (!stats.isDirectory()) return;
    for (const entry of readdirSync(absolute, { withFileTypes: true })) {
      const wanted = entry.isDirectory() ? isSourceFolder(entry.name) : isSourceFile(entry.name);
      if (wanted) this.read(`${path}/${entry.name}`);
    }
  }

  /** Line ends are made the same, so that a checkout on any system gives the same source hash. */
  #text(path: string, bytes: Uint8Array): string {
    try {
      return utf8.decode(bytes).replace(/\r\n?/g, "\n");
    } catch {
      throw refusal("unreadable", path, "This file is not UTF-8 text. Save it as UTF-8.");
    }
  }
}

function pluginNameOf(entry: Dirent): string | undefined {
  if (/^[._]|\.d\.ts$|\.test\./.test(entry.name) || entry.name === "node_modules") return undefined;
  const isFolder = entry.isDirectory() || (entry.isSymbolicLink() && !entry.name.includes("."));
  return (isFolder ? entry.name : /^(.+)\.[jt]s$/.exec(entry.name)?.[1])?.normalize("NFC");
}

function snapshot(folder: string, name: string, paths: string[], meet?: Meet): Snapshot | undefined {
  const reader = new Reader(folder, meet);
  for (const path of paths) reader.read(path);
  const { sources } = reader;
  const files = Object.keys(sources);
  const [first] = files.filter((file) => CODE_FILE.test(file));
  if (first === undefined) return undefined;
  if (!PLUGIN_NAME.test(name) || name === "rho") {
    const rule = 'letters, digits, hyphens, dots, underscores and spaces, 64 at most, and not "rho"';
    throw refusal("invalid_name", first, `A plugin's name is made of ${rule}. Rename it.`);
  }
  const roots = new Set(files.map((file) => file.split("/")[0]));
  if (roots.size > 1) {
    throw refusal("invalid_name", first, `${[...roots].join(" and ")} both claim the name "${name}". Keep one.`);
  }
  if (!findEntryFile({ name, sources })) {
    const remedy = 'Add one, or start the folder\'s name with "_" if it is not a plugin.';
    throw refusal("no_export", first, `The folder ${name} has no index.ts. ${remedy}`);
  }
  return { name, sources, sourceHash: hashSources(sources) };
}

/** By plugin, the files and folders that have its name. Throws if the folder can't be listed. */
export function listPluginPaths(folder: string): Map<string, string[]> {
  const claims = new Map<string, string[]>();
  for (const entry of readdirSync(folder, { withFileTypes: true }).sort((a, b) => byName(a.name, b.name))) {
    const name = pluginNameOf(entry);
    if (name !== undefined) claims.set(name, [...(claims.get(name) ?? []), entry.name]);
  }
  return claims;
}

/** A plugin's files, or why they can't be read. A folder with no code in it is no plugin. */
export function snapshotPlugin(
  folder: string,
  name: string,
  paths: string[],
  meet?: Meet,
): Snapshot | Problem[] | undefined {
  try {
    return snapshot(folder, name, paths, meet);
  } catch (error) {
    const remedy = errorCode(error) === "ENOENT" ? "It was changing: propose again." : "Check its owner and mode.";
    const unreadable = refusal("unreadable", paths[0] ?? name, `${errorMessage(error)}. ${remedy}`);
    return (error instanceof CompileError ? error : unreadable).problemsOf(name);
  }
}

/** Every plugin in the folder, by name. */
export function snapshotFolder(folder: string): Map<string, Snapshot | Problem[]> {
  const all = new Map<string, Snapshot | Problem[]>();
  for (const [name, paths] of listPluginPaths(folder)) {
    const found = snapshotPlugin(folder, name, paths);
    if (found) all.set(name, found);
  }
  return all;
}
