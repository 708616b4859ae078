// Describes how one plugin differs between two builds, for `rho review` and `rho diff`.
import type { Sources } from "../../sandbox/build.ts";
import { readImportMap } from "../../sandbox/compile/project/import-map.ts";
import type { Dependencies } from "../dependencies.ts";
import type { BuildRef } from "../lifecycle/state.ts";
import { unlessCorrupt } from "../store/builds.ts";
import { describeBriefly } from "./brief.ts";
import { diffSources, type FileDiff } from "./diff.ts";
import { type Declarations, describeGrant, diffGrants, type Grant } from "./grants.ts";
import { diffPackages, type PackageChange } from "./packages.ts";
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
  /** All of `permissionsAdded` in few words, as in "read docs/**; run git". */
  permissionsInBrief: string;
  tools: ToolChange[];
  packages: PackageChange[];
  /** How many examples pass. */
  examples: number;
  warnings: string[];
  files: FileDiff[];
  /** The code that the new build can run, and that `files` doesn't cover. Each entry is a phrase. */
  codeNotShown: string[];
}

/** Whether a build has packages from the project's node_modules. Its declaration doesn't list those. */
const importsInstalledPackages = (sources: Sources): boolean =>
  Object.values(readImportMap(sources).targets).some((listed) =>
    Object.values(listed).some((target) => typeof target !== "string"),
  );

function listCodeNotShown(hasPackages: boolean, grants: Grant[]): string[] {
  const has = (wanted: Grant["kind"]): boolean => grants.some(({ kind, through }) => kind === wanted && !through);
  return [
    hasPackages && "the code of its packages",
    has("read") && "any code that it loads at run time, from files that it may read",
    has("exec") && "the programs that it runs",
  ].filter((phrase) => phrase !== false);
}

export function describeChange(
  { store: { builds }, folder }: Dependencies<"store" | "folder">,
  plugin: string,
  fromRef: BuildRef | undefined,
  toRef: BuildRef | undefined,
  [before, after]: [Declarations, Declarations],
): Change {
  // A damaged old build is shown as none. A damaged new one can't be reviewed at all.
  const [old, build] = [builds.find(fromRef?.id), toRef && builds.get(toRef.id)];
  const [from, to] = [old?.declaration, build?.declaration];
  const was = { packages: from?.packages ?? [], sources: unlessCorrupt(() => old?.sources()) ?? {} };
  const is = { packages: to?.packages ?? [], sources: build?.sources() ?? {} };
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
    permissionsInBrief: describeBriefly(added),
    ...markRisks({ added, all }, folder.root),
    tools,
    packages: diffPackages(plugin, was, is),
    examples: to?.examples ?? 0,
    warnings: warning ? [warning] : [],
    files: diffSources(was.sources, is.sources, folder.displayPath),
    codeNotShown: listCodeNotShown(is.packages.length > 0 || importsInstalledPackages(is.sources), all),
  };
}
