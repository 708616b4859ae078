// Finds permissions that could never allow anything. A person would approve them, and the first real call would fail.
import { join } from "node:path";
import { braceExpand } from "minimatch";
import { isFolder } from "../../base/files.ts";
import { foldCase, isWithin } from "../../base/paths.ts";
import { BUILT_IN_TOOLS } from "../../kernel/built-in-tools.ts";
import type { Declaration } from "../build.ts";
import { type Access, type Bounds, listProtectedPaths, PROTECTED_NAMES } from "../effects/files/rules.ts";
import { parseNetEntries } from "../effects/http/entries.ts";
import { LOOPBACK } from "../effects/http/hosts.ts";
import { listEntries } from "../effects/sockets/permission.ts";
import type { Locate } from "./declare.ts";
import type { Fault } from "./problem.ts";

type Plugin = Pick<Declaration, "permissions" | "requires" | "tools">;

/** An entry of a permission, and why it has no effect, with what to do instead. */
type IdleGrant = [entry: string, why: string];

const LEAVE_TO_OTHERS = "Remove it, and return the text for the agent or a person to save.";

const PROTECTED_ADVICE: Record<string, string> = {
  ".git":
    'Remove it. `exec: ["git"]` can read the repository. To commit or tag, return the command for the agent or a person to run.',
  node_modules: "Remove it. Programs can write their caches there without it, and installing is for the agent's shell.",
  ".rho": "Remove it, and keep the plugin's data in call.storage.",
};

const SHELL_ONLY = new Set("alias cd command eval exec exit export set source ulimit umask unset".split(" "));

/** `glob` has no braces. */
function findGlobProblem(access: Access, glob: string, { root, hidden, readOnly }: Bounds): string | undefined {
  const steps = glob.split("/");
  if (steps.includes(".")) return 'no path has "." as a step. Leave it out, or write "**" for the whole project.';
  if (/\w\\[\w*]/.test(glob)) return 'folders are separated by "/", on every system.';
  if (/!\(|[@+?*]\([^)]*\|/.test(glob)) return 'a glob has no (a|b) groups. Write it like "*.{ts,js}".';
  const wild = steps.findIndex((step) => /[*?[]/.test(step));
  const fixed = foldCase(join(root, ...(wild < 0 ? steps : steps.slice(0, wild))));
  const liesIn = (places: string[]): boolean =>
    places.some((one) => isWithin(root, one) && isWithin(foldCase(one), fixed));
  if (liesIn(hidden)) return "rho keeps its own state there. Remove it, and use call.storage.";
  if (access === "read") return undefined;
  const name = PROTECTED_NAMES.find((one) => steps.some((step) => foldCase(step) === foldCase(one)));
  if (name) return `rho protects ${name} from plugins and their programs. ${PROTECTED_ADVICE[name] ?? LEAVE_TO_OTHERS}`;
  if (!liesIn([...readOnly.filter((one) => one !== root), ...listProtectedPaths(root)])) return undefined;
  return `rho protects it, since git, rho or an agent would run or obey what it holds. ${LEAVE_TO_OTHERS}`;
}

function* findIdleGlobs({ permissions }: Plugin, bounds: Bounds): Generator<IdleGrant> {
  for (const access of ["read", "write"] as const) {
    for (const entry of permissions[access]) {
      const why = braceExpand(entry).flatMap((glob) => findGlobProblem(access, glob, bounds) ?? []);
      if (why[0]) yield [entry, why[0]];
    }
  }
  for (const entry of permissions.write) {
    const isAlone = !permissions.write.some((other) => other.startsWith(`${entry}/`));
    if (isAlone && isFolder(join(bounds.root, entry)) && !findGlobProblem("write", entry, bounds))
      yield [entry, `it names a folder, and covers no file in it. Write "${entry}/**".`];
  }
}

function* findIdleHosts({ permissions }: Plugin): Generator<IdleGrant> {
  const reachable = listEntries(permissions);
  for (const entry of permissions.net) {
    const { host, port } = parseNetEntries([entry])[0] ?? {};
    const isListed = (address: string): boolean => reachable.some((other) => other.host === address);
    if (port === 0) yield [entry, "no server listens on port 0. Name the real port."];
    else if (host === "localhost" && !LOOPBACK.some(isListed))
      yield [
        entry,
        'it leads to an address of this machine, which is not listed. Add the port, as in "localhost:3000".',
      ];
  }
  for (const [name, hosts] of Object.entries(permissions.secrets)) {
    if (hosts.length === 0) yield [name, "it lists no host to send it to. Name the host, here and in net."];
  }
}

function* findIdleNames({ permissions, requires, tools }: Plugin): Generator<IdleGrant> {
  for (const name of permissions.exec.filter((one) => SHELL_ONLY.has(one)))
    yield [name, "it is a command of the shell, not a program. Remove it, and list the programs that the line runs."];
  // A plugin that this one requires may have a tool with the name of a built-in one that is turned off.
  const mayBeProvided = Object.keys(requires).some((name) => name !== "rho");
  for (const name of permissions.tools) {
    if (tools.some((tool) => tool.name === name))
      yield [name, "a plugin can't call its own tools. Remove it, and call the function directly."];
    else if (BUILT_IN_TOOLS.has(name) && !BUILT_IN_TOOLS.get(name)?.powers && !mayBeProvided) {
      const instead = name === "bash" ? ", list the programs in exec, and use node:child_process" : "";
      yield [name, `only the agent or a person can call that tool. Remove it${instead}.`];
    }
  }
}

export function findIdleGrants(plugin: Plugin, bounds: Bounds, locate: Locate): Fault[] {
  return [...findIdleGlobs(plugin, bounds), ...findIdleHosts(plugin), ...findIdleNames(plugin)].map(([entry, why]) => ({
    code: "invalid_declaration",
    message: `The permission "${entry}" can't take effect: ${why}`,
    ...locate({ word: entry }),
  }));
}
