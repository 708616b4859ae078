// One plugin's state, as the authoring tools report it to the agent.

import { getStatus, type PluginStatus } from "../../generations/active/status.ts";
import type { Generations } from "../../generations/generations.ts";
import { getSlot, type Hold } from "../../generations/lifecycle/state.ts";
import { findHold, isProposed } from "../../generations/lifecycle/transitions.ts";
import { pickOwnSources } from "../../sandbox/compile/project/import-map.ts";

interface PluginSummary {
  name: string;
  /** Paths from the plugins folder. */
  files: string[];
  /** What has become of the source that is in the folder now. */
  source: "active" | "waiting for a person" | "not proposed" | Hold["why"];
  /** A person's reason for rejecting it, or the crash that reverted it. */
  reason?: string;
  active?: Omit<PluginStatus, "name">;
}

export type PluginSources = Pick<Generations, "folder" | "active">;

export function summarizePlugins(sources: PluginSources): PluginSummary[] {
  const [found, generation] = [sources.folder.read(), sources.active()];
  const folder = found instanceof Map ? found : undefined;
  const active = new Map(getStatus(generation).plugins.map(({ name, ...rest }) => [name, rest]));
  return [...new Set([...(folder?.keys() ?? []), ...active.keys()])].sort().map((name) => {
    const entry = folder?.get(name);
    const known = { name, active: active.get(name) };
    if (Array.isArray(entry)) return { ...known, files: [], source: "not proposed", reason: entry[0]?.message };
    const [slot, hash] = [getSlot(generation.head, name), entry?.sourceHash ?? null];
    const isWaiting = isProposed(slot, hash);
    const hold = isWaiting ? undefined : findHold(slot, hash);
    const otherwise = slot.build?.sourceHash === hash ? "active" : "not proposed";
    const source = isWaiting ? "waiting for a person" : (hold?.why ?? otherwise);
    return { ...known, files: Object.keys(pickOwnSources(name, entry?.sources ?? {})), source, reason: hold?.reason };
  });
}

/** An overview lists at most this many of the plugins that need no attention. */
const MAX_QUIET_LISTED = 20;

export interface Overview {
  plugins: PluginSummary[];
  /** Says how many were left out. */
  unlisted?: string;
}

/** A list short enough for a model: each plugin that needs attention or is `wanted`, and the newest of the rest. */
export function overview(sources: PluginSources, wanted: ReadonlySet<string> = new Set()): Overview {
  const all = summarizePlugins(sources);
  const { head, safeMode } = sources.active();
  const isQuiet = ({ name, source, active }: PluginSummary): boolean =>
    source === "active" && (active?.state !== "paused" || !!safeMode) && !wanted.has(name);
  const quiet = all.filter(isQuiet).sort((a, b) => getSlot(head, b.name).origin - getSlot(head, a.name).origin);
  const leftOut = new Set(quiet.slice(MAX_QUIET_LISTED));
  if (leftOut.size === 0) return { plugins: all };
  const unlisted = `${leftOut.size} more, all approved and unchanged. plugin_status shows any of them by name.`;
  return { plugins: all.filter((plugin) => !leftOut.has(plugin)), unlisted };
}
