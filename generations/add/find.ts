import { extname } from "node:path";
import { formatBytes } from "../../base/bytes.ts";
import { RhoError } from "../../base/errors.ts";
import { CODE_FILE, isPluginName } from "../../sandbox/compile/snapshot.ts";
import { MAX } from "../../sandbox/limits.ts";
import { type Opened, PROJECT_PLUGINS, type Tree, tooLarge } from "./tree.ts";

/** A plugin's files, by their paths in the plugins folder. */
export interface Found {
  name: string;
  files: Map<string, Uint8Array>;
}

interface Candidate {
  /** Its only file, or its index. */
  entry: string;
  /** Ends with a slash, or is empty for the source's top. Absent for a plugin of one file. */
  folder?: string;
  /** Absent only for the source's top. */
  name?: string;
}

const CONTRACT = "rho:plugin";
const ENTRY = /^(?:([^_/][^/]*)\/index|([^_/][^/]*?)(?<!\.d))\.[jt]s$/;

/** Reads a plain field of the declaration without running anything. Proposing checks what it really is. */
export const declared = (code: string, field: "name" | "version" | "description"): string | undefined =>
  new RegExp(`defineCapability\\s*\\(\\s*\\{[^{}]{0,2000}?\\b${field}\\s*:\\s*(["'])(.+?)\\1`).exec(code)?.[2];

/** What can't be read counts as a plugin, so that it is refused for what it is. */
async function peek(tree: Tree, path: string): Promise<string> {
  const entry = tree.get(path);
  return !entry || entry.isLink || entry.bytes > MAX.sourceBytes
    ? CONTRACT
    : Buffer.from(await entry.read()).toString();
}

async function candidatesIn(tree: Tree, place: string): Promise<Candidate[]> {
  const found: Candidate[] = [];
  for (const entry of tree.keys()) {
    const [, folder, file] = (entry.startsWith(place) && ENTRY.exec(entry.slice(place.length))) || [];
    const code = (folder ?? file) ? await peek(tree, entry) : "";
    if (!code.includes(CONTRACT)) continue;
    found.push({ entry, folder: folder && `${place}${folder}/`, name: declared(code, "name") ?? folder ?? file });
  }
  return found;
}

/** The source is one plugin, or a project or a collection that has some. */
async function candidates({ tree }: Opened): Promise<Candidate[]> {
  const entry = ["index.ts", "index.js"].find((index) => tree.has(index));
  const code = entry ? await peek(tree, entry) : "";
  const whole = entry ? [{ entry, folder: "", name: declared(code, "name") }] : [];
  if (code.includes(CONTRACT)) return whole;
  for (const place of [PROJECT_PLUGINS, "plugins/", ...(entry ? [] : [""])]) {
    const found = await candidatesIn(tree, place);
    if (found.length > 0) return found;
  }
  return whole; // Its index may only pass on what another file defines.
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

/** A candidate's files, each by what follows the plugin's name in its path. */
async function filesOf({ tree, label }: Opened, { entry, folder }: Candidate): Promise<Map<string, Uint8Array>> {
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
  if (own.length > MAX.sourceFiles || own.reduce((sum, [, { bytes }]) => sum + bytes, 0) > MAX.sourceBytes) {
    throw tooLarge(`The plugin in ${label}`, `${formatBytes(MAX.sourceBytes)} in ${MAX.sourceFiles} files`);
  }
  const files = new Map<string, Uint8Array>();
  for (const [path, { read }] of own) {
    files.set(folder === undefined ? extname(path) : `/${path.slice(folder.length)}`.normalize("NFC"), await read());
  }
  return files;
}

/** Finds the plugin in a source, and reads its files. */
export async function findPlugin(source: Opened, wanted?: string): Promise<Found> {
  const chosen = choose(await candidates(source), source.label, wanted);
  const files = [...(await filesOf(source, chosen))];
  const codes = files
    .flatMap(([path, bytes]) => (CODE_FILE.test(path) ? Buffer.from(bytes).toString() : []))
    .filter((code) => code.includes(CONTRACT));
  if (codes.length === 0) throw noPlugin(source.label);
  const given = wanted ?? chosen.name ?? codes.map((code) => declared(code, "name")).find(Boolean) ?? source.name;
  const name = given.normalize("NFC");
  // Boundary: source -> plugins folder. The name becomes a path there.
  if (!isPluginName(name)) {
    throw new RhoError("invalid_name", {
      problem: `A plugin can't be named ${JSON.stringify(name.slice(0, 100))}.`,
      remedy: "Copy it by hand, and give it a name of letters, digits and hyphens.",
    });
  }
  return { name, files: new Map(files.map(([path, bytes]) => [name + path, bytes])) };
}
