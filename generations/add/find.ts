// Finds the plugin in a source by reading its files as text, without running any of them.
import { basename, extname } from "node:path";
import { formatBytes } from "../../base/bytes.ts";
import { RhoError } from "../../base/errors.ts";
import { isDataFile, readsOwnFolder } from "../../sandbox/compile/data-files.ts";
import { CODE_FILE } from "../../sandbox/compile/file-types.ts";
import { isPluginName } from "../../sandbox/compile/snapshot.ts";
import { MAX } from "../../sandbox/limits.ts";
import { type OpenedSource, PROJECT_PLUGINS, type Tree, tooLarge } from "./tree.ts";

/** A plugin's files, by their paths in the plugins folder. */
export interface FoundPlugin {
  name: string;
  files: Map<string, Uint8Array>;
}

interface Candidate {
  /** The path of the plugin's only file, or of its index. */
  entry: string;
  /** The plugin's folder, ending with a slash, or "" for the source's top. It is absent for a plugin of one file. */
  folder?: string;
  /** The name can be absent only for a plugin at the source's top. */
  name?: string;
}

const CONTRACT = "rho:plugin";
const LICENCE = /^(LICEN[CS]E|COPYING|NOTICE)(-\w+)?$/i;
const ENTRY = /^(?:([^_/][^/]*)\/index|([^_/][^/]*?)(?<!\.d))\.[jt]s$/;

/** Finds a string literal in the text of `defineCapability({...})`. It is a guess, which the build later checks. */
export const readDeclaredField = (code: string, field: "name" | "version" | "description"): string | undefined =>
  new RegExp(`defineCapability\\s*\\(\\s*\\{[^{}]{0,2000}?\\b${field}\\s*:\\s*(["'])(.+?)\\1`).exec(code)?.[2];

/** Reads a file. A link or an oversized file gives `CONTRACT`, so that `readFiles` can refuse it with the reason. */
async function peek(tree: Tree, path: string): Promise<string> {
  const entry = tree.get(path);
  return !entry || entry.isLink || entry.bytes > MAX.sourceBytes
    ? CONTRACT
    : Buffer.from(await entry.read()).toString();
}

async function findCandidatesUnder(tree: Tree, place: string): Promise<Candidate[]> {
  const found: Candidate[] = [];
  for (const entry of tree.keys()) {
    const [, folder, file] = (entry.startsWith(place) && ENTRY.exec(entry.slice(place.length))) || [];
    const code = (folder ?? file) ? await peek(tree, entry) : "";
    if (!code.includes(CONTRACT)) continue;
    found.push({
      entry,
      folder: folder && `${place}${folder}/`,
      name: readDeclaredField(code, "name") ?? folder ?? file,
    });
  }
  return found;
}

/** Lists the plugins in a source, which is either one plugin, or a project or a collection that has several. */
async function findCandidates({ tree }: OpenedSource): Promise<Candidate[]> {
  const entry = ["index.ts", "index.js"].find((index) => tree.has(index));
  const code = entry ? await peek(tree, entry) : "";
  const whole = entry ? [{ entry, folder: "", name: readDeclaredField(code, "name") }] : [];
  if (code.includes(CONTRACT)) return whole;
  for (const place of [PROJECT_PLUGINS, "plugins/", ...(entry ? [] : [""])]) {
    const found = await findCandidatesUnder(tree, place);
    if (found.length > 0) return found;
  }
  return whole; // The index may only re-export a plugin that another file defines.
}

const noPlugin = (label: string): RhoError =>
  new RhoError("no_plugin", {
    problem: `${label} holds no plugin.`,
    remedy: `rho looks for a NAME.ts or an index.ts that imports "${CONTRACT}": at its top, in plugins/ and in .rho/plugins/.`,
  });

function choose(all: Candidate[], label: string, wanted: string | undefined): Candidate {
  const [only] = all;
  if (!only) throw noPlugin(label);
  const named = all.find(({ name }) => name && name.normalize("NFC") === wanted?.normalize("NFC"));
  if (named) return named;
  if (all.length === 1 && (wanted === undefined || only.folder === "")) return only;
  throw new RhoError(wanted === undefined ? "several_plugins" : "no_plugin", {
    problem: `${label} holds ${all.map(({ name }) => name).join(", ")}.`,
    remedy: "Pick one with --name NAME.",
  });
}

/** Each file is keyed by the part of its path after the plugin's name, such as ".ts" or "/index.ts". */
async function readFiles(
  { tree, label }: OpenedSource,
  { entry, folder }: Candidate,
): Promise<Map<string, Uint8Array>> {
  const own = [...tree].filter(([path]) =>
    folder === undefined ? path === entry : path.startsWith(folder) && !path.slice(folder.length).startsWith("."),
  );
  const link = own.find(([, { isLink }]) => isLink);
  if (link) {
    throw new RhoError("unreadable", {
      problem: `${link[0]} in ${label} is a link, which could lead to any file of this machine.`,
      remedy: "Its author must put the file itself there.",
    });
  }
  const files = new Map<string, Uint8Array>();
  async function readAll(entries: typeof own, maxBytes: number): Promise<void> {
    if (entries.length > MAX.sourceFiles || entries.reduce((sum, [, { bytes }]) => sum + bytes, 0) > maxBytes) {
      throw tooLarge(`The plugin in ${label}`, `${formatBytes(maxBytes)} in ${MAX.sourceFiles} files`);
    }
    for (const [path, { read }] of entries) {
      files.set(folder === undefined ? extname(path) : `/${path.slice(folder.length)}`.normalize("NFC"), await read());
    }
  }
  const isData = (path: string): boolean => isDataFile(basename(path)) && !LICENCE.test(basename(path));
  const { sources = [], data = [] } = Object.groupBy(own, ([path]) => (isData(path) ? "data" : "sources"));
  await readAll(sources, MAX.sourceBytes);
  const texts = Object.fromEntries([...files].map(([path, bytes]) => [path, Buffer.from(bytes).toString()]));
  if (readsOwnFolder(texts)) await readAll(data, MAX.dataBytes);
  return files;
}

export async function findPlugin(source: OpenedSource, wanted?: string): Promise<FoundPlugin> {
  const chosen = choose(await findCandidates(source), source.label, wanted);
  const files = [...(await readFiles(source, chosen))];
  const codes = files
    .flatMap(([path, bytes]) => (CODE_FILE.test(path) ? Buffer.from(bytes).toString() : []))
    .filter((code) => code.includes(CONTRACT));
  if (codes.length === 0) throw noPlugin(source.label);
  const given =
    wanted ?? chosen.name ?? codes.map((code) => readDeclaredField(code, "name")).find(Boolean) ?? source.name;
  const name = given.normalize("NFC");
  // Boundary: source -> plugins folder. The source picks the name, and a name such as "../x" would leave the folder.
  if (!isPluginName(name)) {
    throw new RhoError("invalid_name", {
      problem: `A plugin can't be named ${JSON.stringify(name.slice(0, 100))}.`,
      remedy: "Copy it by hand, and give it a name of letters, digits and hyphens.",
    });
  }
  return { name, files: new Map(files.map(([path, bytes]) => [name + path, bytes])) };
}
