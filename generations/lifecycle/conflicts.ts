// Checks whether a set of plugins fits together: their tools' names, and what they require of each other.
import { cycleThrough, describeUnmet, unmetRequirements } from "../../lockfile/requires.ts";
import type { Declaration } from "../../sandbox/build.ts";

export type Member = Pick<Declaration, "version" | "requires" | "tools">;
type Members = ReadonlyMap<string, Member>;

export interface Conflict {
  plugin: string;
  code: "name_taken" | "unmet_requirement" | "circular_requirement";
  message: string;
  /** A word to search for in the plugin's source, to find the line to report. */
  word?: string;
  /** The plugin that it conflicts with, if there is one. */
  other?: string;
}

/** Reserved for the tools of MCP servers, whose names aren't known until they run. */
export const MCP_PREFIX = "mcp__";

/** `rho mcp` serves these two beside the plugins' tools. */
export const FIND_TOOLS = "find_tools";
export const CALL_TOOL = "call_tool";

const nameTaken = (plugin: string, tool: string, holder: string): Conflict => ({
  plugin,
  code: "name_taken",
  message: `The tool name "${tool}" is in use by ${holder}. Give this tool another name.`,
  word: tool,
});

/** When plugins share a tool's name, the one for which `keeps` is true keeps it, or else the first. */
function findNameConflicts(members: Members, keeps: (plugin: string, tool: string) => boolean): Conflict[] {
  const firsts = new Map<string, string>();
  const contested = new Map<string, string[]>();
  members.forEach(({ tools }, plugin) => {
    for (const { name } of tools) {
      const first = firsts.get(name);
      if (first === undefined) firsts.set(name, plugin);
      else contested.set(name, [...(contested.get(name) ?? [first]), plugin]);
    }
  });
  return [...contested].flatMap(([tool, rivals]) => {
    const holder = rivals.find((plugin) => keeps(plugin, tool)) ?? rivals[0];
    const losers = rivals.filter((plugin) => plugin !== holder);
    return losers.map((plugin) => ({ ...nameTaken(plugin, tool, `"${holder}"`), other: holder }));
  });
}

/** Returns a copy of `plugins` with the changes applied. A change of `undefined` is a removal. */
export function withChanges<T>(
  plugins: ReadonlyMap<string, T>,
  changes: ReadonlyMap<string, T | undefined>,
): Map<string, T> {
  const changed = new Map(plugins);
  for (const [name, plugin] of changes) plugin ? changed.set(name, plugin) : changed.delete(name);
  return changed;
}

function findDirectConflicts(
  active: Members,
  changes: Map<string, Member | undefined>,
  builtIn: Set<string>,
): Conflict[] {
  const members = withChanges(active, changes);
  const had = (plugin: string, tool: string): boolean =>
    active.get(plugin)?.tools.some(({ name }) => name === tool) ?? false;

  const conflicts = findNameConflicts(members, had).filter(({ plugin }) => changes.has(plugin));
  for (const [plugin, member] of changes) {
    for (const { name } of member?.tools ?? []) {
      if (had(plugin, name)) continue;
      if (name.startsWith(MCP_PREFIX))
        conflicts.push(nameTaken(plugin, name, `MCP servers, as is any "${MCP_PREFIX}" name`));
      else if (builtIn.has(name) || name === FIND_TOOLS || name === CALL_TOOL)
        conflicts.push(nameTaken(plugin, name, "rho itself"));
    }
    const cycle = cycleThrough(plugin, members);
    if (!cycle) continue;
    const message = `These plugins require each other in a circle: ${cycle.join(" → ")}. Take one of the requirements out.`;
    conflicts.push({ plugin, code: "circular_requirement", message, word: "requires" });
  }
  if (conflicts.length > 0) return conflicts;

  const code = "unmet_requirement";
  return unmetRequirements(members).flatMap((unmet): Conflict[] => {
    const { plugin, needs, found } = unmet;
    if (changes.has(plugin)) {
      const remedy =
        found === undefined
          ? `Add "${needs}" to the plugins folder, fix its problems, or take the requirement out.`
          : `Change the range, or ${needs === "rho" ? "use another version of rho" : `the version of "${needs}"`}.`;
      return [{ plugin, code, message: `${describeUnmet(unmet)} ${remedy}`, word: "requires", other: needs }];
    }
    if (!changes.has(needs)) return []; // The requirement was already unmet before these changes.
    const message = `After this change, ${describeUnmet(unmet)} Change or remove "${plugin}" along with it.`;
    return [{ plugin: needs, code, message, word: "version", other: plugin }];
  });
}

/**
 * Finds the changes that conflict with the active plugins. A change of `undefined` is a removal. Dropping a conflicting
 * change can leave another's requirement unmet, so the check repeats until the remaining changes fit together.
 */
export function findConflicts(
  active: Members,
  changes: ReadonlyMap<string, Member | undefined>,
  builtIn: Set<string>,
): Conflict[] {
  const remaining = new Map(changes);
  const all: Conflict[] = [];
  while (remaining.size > 0) {
    const found = findDirectConflicts(active, remaining, builtIn);
    if (found.length === 0) break;
    for (const { plugin } of found) remaining.delete(plugin);
    all.push(...found);
  }
  return all;
}

/**
 * Finds the active plugins that a revert or a rollback has left unable to run, each with the reason. `suspended` names
 * those that are present but paused. If two plugins have a tool of the same name, the first keeps it.
 */
export function findStranded(active: Members, suspended: ReadonlySet<string>): Map<string, string> {
  const stranded = new Map<string, string>();
  for (const { plugin, message } of findNameConflicts(active, () => false)) stranded.set(plugin, message);
  for (const unmet of unmetRequirements(active)) stranded.set(unmet.plugin, describeUnmet(unmet));
  const stopped = new Set([...suspended, ...stranded.keys()]);
  for (const needs of stopped) {
    for (const [plugin, { requires }] of active) {
      if (stopped.has(plugin) || !Object.hasOwn(requires, needs)) continue;
      stranded.set(plugin, `"${plugin}" requires "${needs}", which is paused.`);
      stopped.add(plugin);
    }
  }
  return stranded;
}
