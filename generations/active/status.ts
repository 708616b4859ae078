// Builds what `rho status`, `rho generations` and `rho show` report.
import { byName } from "../../base/text.ts";
import type { Package } from "../../sandbox/build.ts";
import type { Dependencies } from "../dependencies.ts";
import type { Crash } from "../events.ts";
import { whyKept } from "../lifecycle/crashes.ts";
import { SUCCESSES_TO_PROVE } from "../lifecycle/health.ts";
import { findProposal, getSlot } from "../lifecycle/state.ts";
import { unknownPlugin } from "../lifecycle/transitions.ts";
import { parseStoredName } from "../replay/subjects.ts";
import { describeGrant, listGrants } from "../review/grants.ts";
import type { GenerationLog } from "../store/history.ts";
import type { ActiveGeneration } from "./active.ts";

export interface PluginStatus {
  name: string;
  version: string;
  state: "probation" | "proven" | "paused";
  /** Why the plugin is paused. */
  reason?: string;
  disabled?: true;
  /** Set if the plugin can't read its storage. `rho rollback N --storage`, with this number, ends the pause. */
  savedCopy?: number;
  tools: string[];
  /** Set during probation. `kept` says why three crashes didn't revert the plugin. */
  probation?: { successes: number; needed: number; crashes: number; kept?: string };
}

export interface Status {
  generation: number;
  safeMode: boolean;
  safeModeReason?: string;
  proposal: { generation: number; digest: string; plugins: string[] } | null;
  plugins: PluginStatus[];
  /** Tools whose calls a person must allow, because a revert removed this plugin's gate on them. */
  lostGates: { plugin: string; tools: string[] }[];
}

function getPluginStatus(active: ActiveGeneration, name: string): PluginStatus | undefined {
  const slot = getSlot(active.head, name);
  const { build, health, disabled, suspended } = slot;
  if (!build) return undefined;
  const { version, tools } = build;
  const reason = active.paused(name, Date.now());
  if (reason) {
    const savedCopy = suspended?.savedCopy;
    const causes = { ...(disabled && { disabled }), ...(savedCopy && { savedCopy }) };
    return { name, version, state: "paused", reason, ...causes, tools };
  }
  if (health.state === "proven") return { name, version, state: "proven", tools };
  const { successes, crashes } = health;
  const kept = whyKept(slot);
  const probation = { successes, needed: SUCCESSES_TO_PROVE, crashes, ...(kept && { kept }) };
  return { name, version, state: "probation", tools, probation };
}

export function getStatus(active: ActiveGeneration): Status {
  const { head, safeMode } = active;
  const proposal = findProposal(head);
  const proposed = proposal?.changes.map(({ plugin }) => plugin) ?? [];
  const slots = [...head.slots].sort(([a], [b]) => byName(a, b));
  return {
    generation: head.generation,
    safeMode: safeMode !== undefined,
    ...(safeMode && { safeModeReason: safeMode }),
    proposal: proposal ? { generation: proposal.generation, digest: proposal.digest, plugins: proposed } : null,
    plugins: slots.flatMap(([name]) => getPluginStatus(active, name) ?? []),
    lostGates: slots.flatMap(([plugin, { lostGates }]) => (lostGates.length > 0 ? [{ plugin, tools: lostGates }] : [])),
  };
}

export interface History {
  generations: { generation: number; reason: string; kind: string; by?: string; time?: number; active: boolean }[];
}

/** Oldest first. */
export function listGenerations(log: GenerationLog): History {
  const all = [{ generation: 0, kind: "empty", reason: "empty: no plugins" }, ...log.list()];
  return { generations: all.map((entry, index) => ({ ...entry, active: index === all.length - 1 })) };
}

export interface PluginDetails extends Omit<PluginStatus, "version" | "state" | "tools"> {
  /** Null for a plugin that was removed. */
  version: string | null;
  state: PluginStatus["state"] | "inactive";
  description: string;
  /** The generation in which the active build was approved. */
  approvedIn: number | null;
  permissions: string[];
  packages: Package[];
  requires: Record<string, string>;
  storageBytes: number;
  tools: { name: string; description: string; parameters: object; calls: number; failures: number }[];
  /** The counts cover every build that has had this name. Latency covers each tool's last 100 calls. */
  calls: number;
  failures: number;
  crashes: number;
  latencyMs: { median: number; p95: number } | null;
  lastCrash: Crash | null;
}

/** Throws unless some generation has held the plugin. */
export function requireKnown(log: GenerationLog, name: string): void {
  if (log.changesTo(name).length === 0) throw unknownPlugin(name);
}

export async function describePlugin(
  { store, manager }: Dependencies<"store" | "manager">,
  name: string,
): Promise<PluginDetails> {
  const { history, journal, storage } = store;
  await journal.flush();
  requireKnown(history, name);
  const active = manager.active();
  const slot = getSlot(active.head, name);
  const declarations = active.allDeclarations();
  const declaration = declarations.get(name);
  const usage = new Map([...journal.usage(name)].filter(([stored]) => parseStoredName(stored).kind === "tool"));
  const sum = (key: "calls" | "failures" | "crashes"): number =>
    usage.values().reduce((total, used) => total + used[key], 0);
  const durations = [...usage.values()].flatMap(({ durationsMs }) => durationsMs).sort((a, b) => a - b);
  const at = (share: number): number => durations[Math.floor((durations.length - 1) * share)] ?? 0;
  return {
    name,
    version: null,
    state: "inactive",
    ...getPluginStatus(active, name),
    description: declaration?.description ?? "",
    approvedIn: slot.build ? slot.origin : null,
    permissions: listGrants(declaration, declarations).map(describeGrant),
    packages: declaration?.packages ?? [],
    requires: declaration?.requires ?? {},
    storageBytes: storage.view(name).bytes(),
    tools: (declaration?.tools ?? []).map((tool) => ({
      ...tool,
      calls: usage.get(tool.name)?.calls ?? 0,
      failures: usage.get(tool.name)?.failures ?? 0,
    })),
    calls: sum("calls"),
    failures: sum("failures"),
    crashes: sum("crashes"),
    latencyMs: durations.length > 0 ? { median: at(0.5), p95: at(0.95) } : null,
    lastCrash: journal.crashes(name)[0] ?? null,
  };
}
