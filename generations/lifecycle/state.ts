// The data on which the lifecycle's rules work. Slots are stored as JSON, so their fields' names must not change.
import { hash } from "node:crypto";
import { byName } from "../../base/text.ts";
import type { Build } from "../../sandbox/build.ts";
import { type Health, NEW } from "./health.ts";

/** Identifies a build. Safe mode loads no build, so it reads the tools' names and the gated tools from here. */
export interface BuildRef {
  id: string;
  version: string;
  sourceHash: string;
  tools: string[];
  gated: string[];
}

export const toBuildRef = ({ id, sourceHash, declaration: { version, tools, gates } }: Build): BuildRef => ({
  id,
  version,
  sourceHash,
  tools: tools.map(({ name }) => name),
  gated: [...new Set(gates.flatMap((gate) => gate.tools))],
});

/** What a generation holds for one plugin. */
export interface Placement {
  /** Absent if the plugin is not in the generation. */
  build?: BuildRef;
  /** The generation in which this build was approved, or 0. Reverts and rollbacks keep it. */
  origin: number;
}

export interface ApprovedBuild extends Placement {
  build: BuildRef;
  health: Health;
}

/** Keeps a source from being proposed again. With a `sourceHash` of null, it is the plugin's removal that is held. */
export interface Hold {
  sourceHash: string | null;
  why: "reverted" | "rolled back" | "rejected";
  reason?: string;
}

/** A change that waits for a person. With no build, it is a removal. */
export interface ProposedChange {
  build?: BuildRef;
  /** What the author says the change is for. */
  note?: string;
}

/** A pause that lasts until a person acts, or until an `incompatible` build works under another version of rho. */
export interface Suspension {
  cause: "crashes" | "storage" | "incompatible" | "damaged";
  /** What a person is shown. */
  reason: string;
  /** For the cause `storage`: the generation whose copy of the storage the build can read. */
  savedCopy?: number;
}

/** The lifecycle's whole state for one plugin name. */
export interface Slot extends Placement {
  health: Health;
  /** The builds that a revert can bring back, oldest first. */
  earlier: ApprovedBuild[];
  holds: Hold[];
  /** The tools that a reverted build gated and the active one doesn't. A person must allow each call of them. */
  lostGates: string[];
  suspended?: Suspension;
  /** A person turned the plugin off. It stays off, whichever build it has, until they enable it. */
  disabled?: true;
  /** A person restored the storage or enabled the plugin anyway, so crashes are no longer blamed on storage. */
  isStorageSettled?: true;
  proposed?: ProposedChange;
}

export interface State {
  readonly generation: number;
  /** Why safe mode is on, if it is. */
  readonly safeMode: string | undefined;
  readonly slots: ReadonlyMap<string, Slot>;
}

/** Why a generation exists. */
export interface Cause {
  kind: "approval" | "revert" | "rollback" | "rebuild";
  /** `person`, `rho`, or `policy NAME`. */
  by: string;
  reason: string;
}

/** What one rule decided: the new slot of each plugin that changes. With a `cause`, it also makes a new generation. */
export interface Step {
  slots: Map<string, Slot>;
  cause?: Cause;
}

export const EMPTY_SLOT: Slot = { origin: 0, health: NEW, earlier: [], holds: [], lostGates: [] };

export const getSlot = (state: State, plugin: string): Slot => state.slots.get(plugin) ?? EMPTY_SLOT;

export interface Proposal {
  generation: number;
  digest: string;
  changes: (ProposedChange & { plugin: string })[];
}

/** The digest hashes the current generation and each old and new build, so any change invalidates a review. */
export function findProposal(state: State): Proposal | undefined {
  const changes: Proposal["changes"] = [];
  state.slots.forEach(({ proposed }, plugin) => void (proposed && changes.push({ plugin, ...proposed })));
  changes.sort((a, b) => byName(a.plugin, b.plugin));
  if (changes.length === 0) return undefined;
  const covered = changes.map(({ plugin, build }) => [plugin, getSlot(state, plugin).build?.id, build?.id]);
  const digest = hash("sha256", JSON.stringify([state.generation, covered]));
  return { generation: state.generation + 1, digest, changes };
}
