import type { Package } from "../sandbox/build.ts";
import type { Crash } from "./events.ts";
import type { Keeper } from "./keeper.ts";
import { whyKept } from "./lifecycle/crashes.ts";
import { SUCCESSES_TO_PROVE } from "./lifecycle/health.ts";
import { proposalOf, slotOf, sortedSlots } from "./lifecycle/state.ts";
import { unknownPlugin } from "./lifecycle/transitions.ts";
import { describeGrant, grantsOf } from "./review/grants.ts";
import { providersOf } from "./review/permissions.ts";

export interface PluginStatus {
  name: string;
  version: string;
  state: "probation" | "proven" | "paused";
  /** Why it is paused. */
  reason?: string;
  /** A person turned it off. */
  disabled?: true;
  /** It can't read its storage. A rollback of it alone to this generation, with its storage, ends the pause. */
  savedCopy?: number;
  tools: string[];
  /** While it is on probation. `kept` says why three crashes didn't revert it. */
  probation?: { successes: number; needed: number; crashes: number; kept?: string };
}

export interface Status {
  generation: number;
  safeMode: boolean;
  safeModeReason?: string;
  proposal: { generation: number; digest: string; plugins: string[] } | null;
  plugins: PluginStatus[];
  /** Tools that ask a person, because a crash took this plugin's gate away. */
  lostGates: { plugin: string; tools: string[] }[];
}

export function status(keeper: Keeper): Status {
  const { active } = keeper;
  const { head, safeMode } = active;
  const proposal = proposalOf(head);
  const slots = sortedSlots(head);
  const plugins = slots.flatMap(([name, slot]): PluginStatus[] => {
    const { build, health, disabled, savedCopy } = slot;
    if (!build) return [];
    const { version, tools } = build;
    const reason = active.paused(name, Date.now());
    if (reason)
      return [
        {
          name,
          version,
          state: "paused",
          reason,
          ...(disabled && { disabled }),
          ...(savedCopy && { savedCopy }),
          tools,
        },
      ];
    if (health.state === "proven") return [{ name, version, state: "proven", tools }];
    const { successes, crashes } = health;
    const kept = whyKept(slot);
    const probation = { successes, needed: SUCCESSES_TO_PROVE, crashes, ...(kept && { kept }) };
    return [{ name, version, state: "probation", tools, probation }];
  });
  return {
    generation: head.generation,
    safeMode: safeMode !== undefined,
    ...(safeMode && { safeModeReason: safeMode }),
    proposal: proposal
      ? {
          generation: proposal.generation,
          digest: proposal.digest,
          plugins: proposal.changes.map(({ plugin }) => plugin),
        }
      : null,
    plugins,
    lostGates: slots.flatMap(([plugin, { lostGates }]) => (lostGates.length > 0 ? [{ plugin, tools: lostGates }] : [])),
  };
}

export interface History {
  generations: { generation: number; reason: string; kind: string; by?: string; time?: number; active: boolean }[];
}

/** Oldest first. */
export function history({ store }: Keeper): History {
  const all = [{ generation: 0, kind: "empty", reason: "empty: no plugins" }, ...store.generations()];
  return { generations: all.map((entry, index) => ({ ...entry, active: index === all.length - 1 })) };
}

export interface PluginDetails extends Omit<PluginStatus, "version" | "state" | "tools"> {
  /** Null for a plugin that was removed. */
  version: string | null;
  state: PluginStatus["state"] | "inactive";
  description: string;
  /** The generation whose approval it goes back to. */
  approvedIn: number | null;
  permissions: string[];
  packages: Package[];
  requires: Record<string, string>;
  storageBytes: number;
  tools: { name: string; description: string; parameters: object; calls: number; failures: number }[];
  /** These count the calls of every build that has had this name. Latency is of each tool's last 100. */
  calls: number;
  failures: number;
  crashes: number;
  latencyMs: { median: number; p95: number } | null;
  lastCrash: Crash | null;
}

/** Throws unless some generation has held the plugin. */
export function requireKnown({ store }: Keeper, name: string): void {
  if (store.nextChange(name, 0) === undefined) throw unknownPlugin(name);
}

export async function details(keeper: Keeper, name: string): Promise<PluginDetails> {
  const { store, journal } = keeper;
  await journal.flush();
  const slot = slotOf(store.head, name);
  requireKnown(keeper, name);
  const declarations = keeper.declarations();
  const declaration = declarations.get(name);
  const usage = journal.usage(name);
  const sum = (key: "calls" | "failures" | "crashes"): number =>
    usage.values().reduce((total, used) => total + used[key], 0);
  const durations = [...usage.values()].flatMap(({ durationsMs }) => durationsMs).sort((a, b) => a - b);
  const at = (share: number): number => durations[Math.floor((durations.length - 1) * share)] ?? 0;
  return {
    name,
    version: null,
    state: "inactive",
    ...status(keeper).plugins.find((plugin) => plugin.name === name),
    description: declaration?.description ?? "",
    approvedIn: slot.build ? slot.origin : null,
    permissions: grantsOf(declaration, providersOf(declarations)).map(describeGrant),
    packages: declaration?.packages ?? [],
    requires: declaration?.requires ?? {},
    storageBytes: store.storage.view(name).bytes(),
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
