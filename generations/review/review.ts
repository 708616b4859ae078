// Describes how plugins differ between two generations, for `rho review` and `rho diff`.
import type { Declaration } from "../../sandbox/build.ts";
import type { ActiveGeneration } from "../active/active.ts";
import type { Dependencies } from "../dependencies.ts";
import { withChanges } from "../lifecycle/conflicts.ts";
import { type BuildRef, getSlot, type Placement } from "../lifecycle/state.ts";
import { gatesLostBy, requireGeneration, requireProposal } from "../lifecycle/transitions.ts";
import { NOTHING_REPLAYED, type ReplayReport } from "../replay/report.ts";
import { type ReportOptions, withCurrentReplays } from "../replay/waiting.ts";
import { unlessCorrupt } from "../store/builds.ts";
import { diffSources, type FileDiff } from "./diff.ts";
import { type Declarations, describeGrant, diffGrants, type Grant } from "./grants.ts";
import { markRisks, type RiskMarks } from "./risks.ts";
import { diffTools, type ToolChange, versionWarning } from "./tools.ts";

/** How one plugin differs between two generations. Any text in it may have been written by a plugin or a model. */
export interface Change extends RiskMarks {
  plugin: string;
  from: string | null;
  to: string | null;
  description: string;
  /** Each entry completes the sentence "It may ...". */
  permissionsAdded: string[];
  permissionsRemoved: string[];
  permissionsKept: string[];
  tools: ToolChange[];
  packages: { name: string; from: string | null; to: string | null }[];
  /** How many examples pass. */
  examples: number;
  warnings: string[];
  files: FileDiff[];
}

export interface Review {
  generation: number;
  digest: string;
  changes: (Change & { note?: string; replay: ReplayReport })[];
}

function diffPackages(from: Declaration | undefined, to: Declaration | undefined): Change["packages"] {
  const [old, now] = [from, to].map((plugin) => Map.groupBy(plugin?.packages ?? [], ({ name }) => name));
  return [...new Set([...(old?.keys() ?? []), ...(now?.keys() ?? [])])].sort().flatMap((name) => {
    const [was, is] = [old?.get(name), now?.get(name)];
    const versions = (list: typeof was): string | null => list?.map(({ version }) => version).join(", ") ?? null;
    return JSON.stringify(was) === JSON.stringify(is) ? [] : [{ name, from: versions(was), to: versions(is) }];
  });
}

function describeChange(
  { store: { builds }, folder }: Dependencies<"store" | "folder">,
  plugin: string,
  fromRef: BuildRef | undefined,
  toRef: BuildRef | undefined,
  [before, after]: [Declarations, Declarations],
): Change {
  // A damaged old build is shown as none. A damaged new one can't be reviewed at all.
  const [old, build] = [builds.find(fromRef?.id), toRef && builds.get(toRef.id)];
  const [from, to] = [old?.declaration, build?.declaration];
  const { added, removed, all } = diffGrants(plugin, before, after);
  const words = (grants: Grant[]): string[] => [...new Set(grants.map(describeGrant))];
  const tools = diffTools(from, to);
  const warning =
    from && to && old?.sourceHash !== build?.sourceHash ? versionWarning(from.version, to.version, tools) : undefined;
  return {
    plugin,
    from: fromRef?.version ?? null,
    to: toRef?.version ?? null,
    description: (to ?? from)?.description ?? "",
    permissionsAdded: words(added),
    permissionsRemoved: words(removed),
    permissionsKept: words(all.filter((grant) => !added.includes(grant))),
    ...markRisks({ added, all }, folder.root),
    tools,
    packages: diffPackages(from, to),
    examples: to?.examples ?? 0,
    warnings: warning ? [warning] : [],
    files: diffSources(unlessCorrupt(() => old?.sources()) ?? {}, build?.sources() ?? {}, folder.displayPath),
  };
}

export const reviewProposal = (
  deps: Dependencies<"store" | "manager" | "folder" | "sandbox">,
  options?: ReportOptions,
): Promise<Review> => withCurrentReplays(deps, (active, reports) => createReview(deps, active, reports), options);

function createReview(
  deps: Dependencies<"store" | "folder">,
  current: ActiveGeneration,
  reports: ReadonlyMap<string, ReplayReport>,
): Review {
  const { builds } = deps.store;
  const { head } = current;
  const { generation, digest, changes } = requireProposal(head);
  const active = current.allDeclarations();
  const proposed = new Map(changes.map(({ plugin, build }) => [plugin, builds.find(build?.id)?.declaration]));
  const after = withChanges(active, proposed);
  return {
    generation,
    digest,
    changes: changes.map(({ plugin, build, note }) => {
      const slot = getSlot(head, plugin);
      const change = describeChange(deps, plugin, slot.build, build, [active, after]);
      const ungated = gatesLostBy(slot, build);
      if (ungated.length > 0) change.warnings.push(`Calls of ${ungated.join(", ")} will no longer pass its gate.`);
      const callers = change.permissionsAdded.length > 0 ? findCallers(plugin, after) : [];
      if (callers.length > 0)
        change.warnings.push(`Its tools can be called by ${callers.join(", ")}, which gains the same.`);
      if (build && slot.disabled)
        change.warnings.push(`A person disabled it. It stays off until \`rho enable ${plugin}\`.`);
      const report = reports.get(plugin) ?? NOTHING_REPLAYED;
      return { ...change, note, replay: report };
    }),
  };
}

function findCallers(plugin: string, plugins: Declarations): string[] {
  const tools = new Set(plugins.get(plugin)?.tools.map(({ name }) => name));
  return [...plugins].flatMap(([name, { permissions }]) =>
    name !== plugin && permissions.tools.some((tool) => tools.has(tool)) ? [name] : [],
  );
}

export type GenerationDiff = { from: number; to: number; changes: Change[] };

export function diffGenerations(deps: Dependencies<"store" | "folder">, from: number, to: number): GenerationDiff {
  const { head, history, builds } = deps.store;
  for (const generation of [from, to]) requireGeneration(head, generation);
  const [before, after] = [history.heldBy(from), history.heldBy(to)];
  const readDeclarations = (held: Map<string, Placement>): Declarations => {
    const kept = [...held.values()].flatMap(({ build }) => builds.find(build?.id) ?? []);
    return new Map(kept.map(({ declaration }) => [declaration.name, declaration]));
  };
  const declarations: [Declarations, Declarations] = [readDeclarations(before), readDeclarations(after)];
  const changes = [...new Set([...before.keys(), ...after.keys()])].sort().flatMap((plugin) => {
    const [was, is] = [before.get(plugin)?.build, after.get(plugin)?.build];
    if (was?.id === is?.id) return [];
    for (const build of [was, is]) builds.requireKept(plugin, build);
    return [{ ...describeChange(deps, plugin, was, is, declarations), warnings: [] }];
  });
  return { from, to, changes };
}
