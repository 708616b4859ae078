import { RhoError } from "../../base/errors.ts";
import { findEntry } from "../../lockfile/lockfile.ts";
import type { Build, Package } from "../../sandbox/build.ts";
import type { Compiled, CompileOptions } from "../../sandbox/compile/compiler.ts";
import type { Problem } from "../../sandbox/compile/problem.ts";
import type { Snapshot } from "../../sandbox/compile/snapshot.ts";
import { type Folder, readFolder } from "../folder.ts";
import type { Keeper } from "../keeper.ts";
import { slotOf } from "../lifecycle/state.ts";

export function requireFolder(keeper: Keeper): Folder {
  const folder = readFolder(keeper);
  if (folder instanceof Map) return folder;
  const problem =
    folder.code === "missing_folder" ? "The plugins folder is not there. `rho init` makes it." : folder.message;
  throw new RhoError(folder.code, { problem });
}

/** The versions that proposing would keep. */
function pinnedFor(keeper: Keeper, { name: plugin, sourceHash }: Snapshot): Package[] | undefined {
  const active = keeper.buildOf(plugin)?.declaration.packages;
  try {
    return findEntry(keeper.lockfile.read(), plugin, sourceHash)?.packages ?? active;
  } catch (error) {
    keeper.report("reading the versions of packages", error);
    return active;
  }
}

/** Builds what is in the folder, and stores nothing. Problems' files are given from the project's root. */
export async function buildForTrial(
  keeper: Keeper,
  found: Snapshot | Problem[],
  options: Omit<CompileOptions, "pinned">,
): Promise<Compiled> {
  const placed = (problems: Problem[]): Compiled => ({
    problems: problems.map((problem) => (problem.file ? { ...problem, file: keeper.pathOf(problem.file) } : problem)),
  });
  if (Array.isArray(found)) return placed(found);
  const { name: plugin, sourceHash } = found;
  const { builds, head } = keeper.store;
  const slot = slotOf(head, plugin);
  if (keeper.active.safeMode && slot.build?.sourceHash === sourceHash) {
    const message =
      "Safe mode is on, and this is the active source, so it doesn't run. Change it, or run `rho safe-mode off`.";
    return { problems: [{ plugin, code: "paused", message }] };
  }
  const same = [slot.proposed?.build, slot.build].find((ref) => ref?.sourceHash === sourceHash);
  const stored = options.examples === false && same && !builds.needsCheck(same.id) ? builds.whole(same.id) : undefined;
  if (stored) return { build: stored };
  const compiled = await (await keeper.compiler()).compile(found, { ...options, pinned: pinnedFor(keeper, found) });
  return "problems" in compiled ? placed(compiled.problems) : compiled;
}

/**
 * The plugin in the folder that has this tool, or the problems of those that might. Only building tells, so those whose
 * sources have the name go first.
 */
export async function findTool(keeper: Keeper, tool: string, signal?: AbortSignal): Promise<Build | Problem[]> {
  const word = new RegExp(`["'\`]${RegExp.escape(tool)}["'\`]`);
  const naming = new RegExp(`name["']?\\s*:\\s*${word.source}`);
  const rank = (found: Snapshot | Problem[]): number => {
    const texts = Array.isArray(found) ? [] : Object.values(found.sources);
    return [naming, word].filter((pattern) => texts.some((text) => pattern.test(text))).length;
  };
  const candidates = [...requireFolder(keeper).values()].map((found) => ({ found, rank: rank(found) }));
  const suspects: Problem[] = [];
  const unbuilt: string[] = [];
  for (const { found, rank } of candidates.sort((a, b) => b.rank - a.rank)) {
    signal?.throwIfAborted();
    if (rank === 0 && suspects.length > 0) break;
    const compiled = await buildForTrial(keeper, found, { examples: false, signal });
    if ("build" in compiled) {
      if (compiled.build.declaration.tools.some(({ name }) => name === tool)) return compiled.build;
    } else if (rank > 0) suspects.push(...compiled.problems);
    else unbuilt.push(compiled.problems[0]?.plugin ?? "");
  }
  if (suspects.length > 0) return suspects;
  throw new RhoError("unknown_tool", {
    problem: `No plugin in the plugins folder has a tool named "${tool}".`,
    remedy:
      unbuilt.length > 0
        ? `It may be in one that doesn't build: ${unbuilt.join(", ")}. Run its examples to see why.`
        : "Check the name, and that the plugin is saved.",
  });
}
