// Builds plugins straight from the folder for a trial, whether or not they are approved.
import { RhoError } from "../../base/errors.ts";
import { findEntry } from "../../lockfile/lockfile.ts";
import type { Build, Package } from "../../sandbox/build.ts";
import type { Compiled, CompileOptions } from "../../sandbox/compile/compiler.ts";
import type { Problem } from "../../sandbox/compile/problem.ts";
import type { Snapshot } from "../../sandbox/compile/snapshot.ts";
import type { Dependencies } from "../dependencies.ts";
import { reportFailure } from "../events.ts";
import { getSlot } from "../lifecycle/state.ts";
import type { Folder, PluginsFolder } from "../propose/folder.ts";

export type DraftContext = Dependencies<"store" | "manager" | "folder" | "events" | "compile">;

export function requireFolder(plugins: PluginsFolder): Folder {
  const folder = plugins.read();
  if (folder instanceof Map) return folder;
  const problem =
    folder.code === "missing_folder" ? "The plugins folder is not there. `rho init` makes it." : folder.message;
  throw new RhoError(folder.code, { problem });
}

/** The versions of packages that a proposal of this source would use. */
function findPins(context: DraftContext, { name: plugin, sourceHash }: Snapshot): Package[] | undefined {
  const active = context.manager.active().findBuild(plugin)?.declaration.packages;
  try {
    return findEntry(context.folder.lockfile.read(), plugin, sourceHash)?.packages ?? active;
  } catch (error) {
    reportFailure(context.events, "reading the versions of packages", error);
    return active;
  }
}

/** Builds a plugin from the folder, and stores nothing. Problems name files relative to the project's root. */
export async function buildForTrial(
  context: DraftContext,
  found: Snapshot | Problem[],
  options: Omit<CompileOptions, "pinned">,
): Promise<Compiled> {
  const {
    folder,
    store: { builds },
    manager,
    compile,
  } = context;
  if (Array.isArray(found)) return { problems: folder.withDisplayPaths(found) };
  const { name: plugin, sourceHash } = found;
  const { safeMode, head } = manager.active();
  const slot = getSlot(head, plugin);
  if (safeMode && slot.build?.sourceHash === sourceHash) {
    const message =
      "Safe mode is on, and this is the active source, so it doesn't run. Change it, or run `rho safe-mode off`.";
    return { problems: [{ plugin, code: "paused", message }] };
  }
  const same = [slot.proposed?.build, slot.build].find((ref) => ref?.sourceHash === sourceHash);
  const stored = options.examples === false && same && !builds.needsCheck(same.id) ? builds.whole(same.id) : undefined;
  if (stored) return { build: stored };
  const compiled = await compile(found, { ...options, pinned: findPins(context, found) });
  return "problems" in compiled ? { problems: folder.withDisplayPaths(compiled.problems) } : compiled;
}

/**
 * Finds the plugin that has this tool, or else returns the build errors of plugins that mention its name. Only building
 * a plugin shows its tools, so those that mention the name are built first.
 */
export async function findTool(context: DraftContext, tool: string, signal?: AbortSignal): Promise<Build | Problem[]> {
  const word = new RegExp(`["'\`]${RegExp.escape(tool)}["'\`]`);
  const naming = new RegExp(`name["']?\\s*:\\s*${word.source}`);
  const rank = (found: Snapshot | Problem[]): number => {
    const texts = Array.isArray(found) ? [] : Object.values(found.sources);
    return [naming, word].filter((pattern) => texts.some((text) => pattern.test(text))).length;
  };
  const candidates = [...requireFolder(context.folder).values()].map((found) => ({ found, rank: rank(found) }));
  const suspects: Problem[] = [];
  const unbuilt: string[] = [];
  for (const { found, rank } of candidates.sort((a, b) => b.rank - a.rank)) {
    signal?.throwIfAborted();
    if (rank === 0 && suspects.length > 0) break;
    const compiled = await buildForTrial(context, found, { examples: false, signal });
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
