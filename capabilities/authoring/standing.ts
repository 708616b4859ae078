import { getStatus, type PluginStatus } from "../../generations/active/status.ts";
import type { Generations } from "../../generations/generations.ts";
import { getSlot, type Hold } from "../../generations/lifecycle/state.ts";
import { findHold, isProposed } from "../../generations/lifecycle/transitions.ts";

/** Where one plugin stands, for its author. */
export interface Standing {
  name: string;
  /** From the plugins folder. */
  files: string[];
  /** What has become of the source that is in the folder now. */
  source: "active" | "waiting for a person" | "not proposed" | Hold["why"];
  /** A person's reason for rejecting it, or the crash that reverted it. */
  reason?: string;
  active?: Omit<PluginStatus, "name">;
}

export type PluginSources = Pick<Generations, "folder" | "active">;

export function standings(sources: PluginSources): Standing[] {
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
    return { ...known, files: Object.keys(entry?.sources ?? {}), source, reason: hold?.reason };
  });
}

/** Of the plugins that need no attention, a result lists this many. */
const LISTED = 20;

export interface Overview {
  plugins: Standing[];
  /** Says how many were left out. */
  unlisted?: string;
}

/** For a model's context: each plugin that needs attention or is `wanted`, and of the rest those approved last. */
export function overview(sources: PluginSources, wanted: ReadonlySet<string> = new Set()): Overview {
  const all = standings(sources);
  const { head, safeMode } = sources.active();
  const quiet = all
    .filter(
      ({ name, source, active }) =>
        source === "active" && (active?.state !== "paused" || safeMode) && !wanted.has(name),
    )
    .sort((a, b) => getSlot(head, b.name).origin - getSlot(head, a.name).origin);
  const leftOut = new Set(quiet.slice(LISTED));
  if (leftOut.size === 0) return { plugins: all };
  const unlisted = `${leftOut.size} more, all approved and unchanged. plugin_status tells of any one, by its name.`;
  return { plugins: all.filter((plugin) => !leftOut.has(plugin)), unlisted };
}
