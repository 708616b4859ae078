// Puts rho's entry into a client's file, and leaves every other byte as it is.

import { isUtf8 } from "node:buffer";
import { chmodSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { writeAtomically } from "../../../base/atomic-write.ts";
import { denied, RhoError } from "../../../base/errors.ts";
import { tryParseJson } from "../../../base/fallback.ts";
import { isWithin, realPath } from "../../../base/paths.ts";
import { CLIENTS, type Client, type ClientName } from "./clients.ts";
import { buildEntry, findChanges } from "./entry.ts";
import { type Format, isTable, type Table, UnusableFile, withValue } from "./format.ts";
import { json } from "./json.ts";
import { hasMachinePaths, type InstallRequest, type Launch, planLaunch } from "./launch.ts";
import { toml } from "./toml.ts";

const NAME = "rho";
const BOM = "\uFEFF";

export interface Printed {
  client: ClientName;
  file: string;
  /** The entry by itself, as the text of a whole file. */
  text: string;
}

export interface Installed {
  client: ClientName;
  file: string;
  change: "added" | "updated" | "none";
  notes: string[];
  next: string;
}

const chooseFormat = (client: Client): Format => (client.syntax === "toml" ? toml : json);

const settingsFile = (client: Client, { user, env, project }: InstallRequest): string =>
  user ? resolve(client.userFile(env)) : join(project.root, client.projectFile);

// Boundary: project -> host. A repository's .mcp.json could be a symlink that makes rho overwrite any file of the
// user's. With --user, symlinks are the user's own (as into a dotfiles repository), and are followed anywhere.
function resolveTarget(file: string, { user, project: { root, home } }: InstallRequest): string {
  const target = realPath(file);
  const isInGit = relative(root, target).toLowerCase().split(sep).includes(".git");
  if (user || (isWithin(root, target) && !isInGit && !isWithin(home, target))) return target;
  throw denied(
    `${file} leads to ${target}, and rho follows a project's link only to that project's own files.`,
    "Remove the link, use --user, or add the entry yourself: --print shows it.",
  );
}

function readText(target: string): string | undefined {
  const found = statSync(target, { throwIfNoEntry: false });
  if (!found) return undefined;
  if (!found.isFile()) throw new UnusableFile("it is not a regular file");
  const bytes = readFileSync(target);
  if (!isUtf8(bytes) || bytes.includes(0)) throw new UnusableFile("it is not saved as UTF-8");
  return bytes.toString();
}

function readEntry(tree: unknown, { servers: key }: Client): Table | undefined {
  if (!isTable(tree)) throw new UnusableFile("it does not hold an object");
  const servers = tree[key];
  if (servers === undefined) return undefined;
  if (!isTable(servers)) throw new UnusableFile(`its ${key} is not a set of servers by name`);
  const entry = servers[NAME];
  if (entry === undefined || isTable(entry)) return entry;
  throw new UnusableFile(`its server "${NAME}" is not a set of fields`);
}

function installNotes(client: Client, request: InstallRequest, launch: Launch, old: Table, text: string): string[] {
  const notes = [
    client.syntax === "json" &&
      tryParseJson(text) === undefined &&
      `The file has comments or trailing commas, and ${client.title} reads only plain JSON. Take them out.`,
    (old.enabled === false || old.disabled === true) && "The entry is switched off, and was left so.",
    typeof old.command === "string" &&
      old.command !== launch.command &&
      `The entry's command was ${old.command}, and is now ${launch.command}.`,
    isTable(old.env) &&
      old.env.RHO_HOME !== undefined &&
      !launch.env.RHO_HOME &&
      "The entry keeps its RHO_HOME, and this shell uses the default. `rho approve` needs the same one as the server.",
    !request.user &&
      hasMachinePaths(launch) &&
      "The entry has paths of this machine. If others share the file, keep it out of your commits, or use --user.",
  ];
  return notes.filter((note) => note !== false);
}

export function print(name: ClientName, request: InstallRequest): Printed {
  const client: Client = CLIENTS[name];
  const entry = buildEntry(client, planLaunch(client, request), request.switches);
  const text = chooseFormat(client).set("", [client.servers, NAME], entry);
  return { client: name, file: settingsFile(client, request), text };
}

export async function install(name: ClientName, request: InstallRequest): Promise<Installed> {
  const client: Client = CLIENTS[name];
  const [format, file, launch] = [chooseFormat(client), settingsFile(client, request), planLaunch(client, request)];
  const target = resolveTarget(file, request);
  try {
    const saved = readText(target);
    const bom = saved?.startsWith(BOM) ? BOM : "";
    const before = saved?.slice(bom.length) ?? "";
    const tree = format.parse(before);
    const old = readEntry(tree, client);
    const [entry, path] = [buildEntry(client, launch, request.switches, old), [client.servers, NAME]];
    const after = findChanges(old, entry, path).reduce((text, each) => format.set(text, each.path, each.value), before);
    // Checks that only rho's entry changed. Cloning gives both trees plain prototypes, which the comparison checks too.
    if (!isDeepStrictEqual(structuredClone(format.parse(after)), structuredClone(withValue(tree, path, entry)))) {
      throw new UnusableFile("an edit would change more than rho's entry");
    }
    if (after !== before) {
      mkdirSync(dirname(target), { recursive: true });
      await writeAtomically(target, bom + after);
      if (saved === undefined && request.user) chmodSync(target, 0o600); // The client may store API keys in this file.
    }
    return {
      client: name,
      file,
      change: after === before ? "none" : old ? "updated" : "added",
      notes: installNotes(client, request, launch, old ?? {}, after),
      next: client.next[request.user ? "user" : "project"],
    };
  } catch (error) {
    if (!(error instanceof UnusableFile)) throw error;
    throw new RhoError("invalid_settings", {
      problem: `${file} was left as it is, because ${error.message}.`,
      remedy: "Change that and run this again, or add the entry yourself: --print shows it.",
    });
  }
}
