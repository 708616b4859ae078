import { setTimeout as sleep } from "node:timers/promises";
import { errorCode } from "../../base/errors.ts";
import { conflictedLockfile, findEntry, type LockEntry, type LockSides } from "../../lockfile/lockfile.ts";
import type { Build } from "../../sandbox/build.ts";
import type { Compiled } from "../../sandbox/compile/compiler.ts";
import type { Problem } from "../../sandbox/compile/problem.ts";
import { findEntryFile, type Snapshot } from "../../sandbox/compile/snapshot.ts";
import type { Dependencies } from "../dependencies.ts";
import { reportFailure } from "../events.ts";
import { type Conflict, findConflicts } from "../lifecycle/conflicts.ts";
import type { Policy } from "../lifecycle/policy.ts";
import { findProposal, getSlot, type ProposedChange, type Slot, type Step, toBuildRef } from "../lifecycle/state.ts";
import { differs, findHold, isProposed, propose } from "../lifecycle/transitions.ts";
import { replay } from "../replay/replay.ts";
import type { StoredReplay } from "../replay/report.ts";
import { withCurrentReplays } from "../replay/waiting.ts";
import { asStoredBuild } from "../store/builds.ts";
import type { Head } from "../store/head.ts";
import { chooseByPolicy, type PolicyChoice } from "./auto-approve.ts";
import { type Folder, isSameFolder } from "./folder.ts";
import { buildMismatches, sourceMismatches } from "./frozen.ts";
import { describeHold, type Held } from "./held.ts";
import { hasDifferentPins, LockWriter, type Trigger } from "./lock-writer.ts";

export interface ProposeOptions {
  /** Also builds what was reverted, rolled back or rejected, and what is paused or damaged. */
  retry?: boolean;
  /** Proposes nothing unless the folder is what rho.lock says. */
  frozen?: boolean;
  /** What the change is for. The review shows it as the author's words. */
  note?: string;
  signal?: AbortSignal;
}

export interface ProposeResult {
  /** The proposal that now waits for approval. */
  proposal: { generation: number; digest: string } | null;
  problems: Problem[];
  /** Sources that are not proposed again until they change. */
  held: Held[];
  /** What a policy approved. */
  activated?: { generation: number; plugins: string[] };
  /** The changes that a policy other than `ask` left to a person, and why. */
  notApproved?: PolicyChoice["notApproved"];
}

export const REMOVAL_GRACE_MS = { asked: 100, watching: 1000 };
const POLL_MS = 25;
const MAX_ROUNDS = 5;
const MAX_NOTE_CHARS = 2000;

interface Plan {
  /** The new build of each changed plugin, or `undefined` for a removal. */
  changes: Map<string, Build | undefined>;
  /** Whether some change differs from the active build only in the packages that rho.lock pins. */
  isRepinned: boolean;
  /** Every build that was made, including those that can't be proposed. */
  builds: Map<string, Build>;
  problems: Problem[];
  held: ProposeResult["held"];
}

interface ProposerOptions extends Dependencies<"store" | "manager" | "folder" | "sandbox" | "events" | "compile"> {
  /** Overrides the project's standing policy. */
  policy: Policy | undefined;
  /** The names that no plugin's tool may take. */
  builtInTools(): Set<string>;
  /** Throws if the project's folder now holds another project. */
  requireSameProject(): void;
}

/** Builds what changed in the plugins folder, stores it as the proposal, and updates rho.lock. */
export class Proposer {
  readonly #options: ProposerOptions;
  /** Caches what each plugin's latest source compiled to, until that build is stored in a proposal. */
  readonly #compiled = new Map<string, { key: string; result: Compiled }>();
  readonly #lockWriter: LockWriter;

  constructor(options: ProposerOptions) {
    this.#options = options;
    this.#lockWriter = new LockWriter(options);
  }

  /** Builds and proposes what has changed, and approves what `policy` allows: by default, the standing policy. */
  async propose(
    options: ProposeOptions,
    trigger: Trigger = "asked",
    policy: Policy | undefined = this.#options.policy,
  ): Promise<ProposeResult> {
    const { folder: plugins, store, events, requireSameProject } = this.#options;
    // Proposals run one at a time across processes, so that an older scan of the folder never replaces a newer one.
    using _lock = await plugins.lock(options.signal);
    if (trigger === "asked") {
      this.#compiled.clear(); // A cached failure may have been caused by the network.
      plugins.dropCache(); // An explicit request must work even where file times are unreliable.
    }
    let folder: Folder | Problem;
    let plan: Plan | undefined;
    let lock: LockSides | undefined;
    for (let round = 1; ; round++) {
      folder = await this.#readSettled(REMOVAL_GRACE_MS[trigger], options.signal);
      requireSameProject();
      if (!(folder instanceof Map)) return this.#result({ problems: [folder], held: [] }, []);
      lock = this.#readLockfile(options.frozen);
      plan = await this.#plan(folder, lock ?? [], options);
      // If the folder changed during the build, rho may have read half of a save, so it reads again.
      if (round === MAX_ROUNDS || plan.changes.size + plan.problems.length === 0) break;
      if (isSameFolder(plugins.read(), folder)) break;
    }
    const problems = plugins.withDisplayPaths(plan.problems);
    if (options.frozen && problems.length > 0) return this.#result({ problems, held: plan.held }, []);
    if (lock && !options.frozen) {
      const reading = { folder, lock, builds: plan.builds, failed: new Set(problems.map(({ plugin }) => plugin)) };
      await this.#lockWriter
        .update(reading, trigger)
        .catch((error) => reportFailure(events, "writing rho.lock", error));
    }
    const built = await this.#store(plan, new Set(folder.keys()), options, trigger);
    const decided = await this.#approveByPolicy(policy ?? store.head.policy);
    if (built.length > 0) await store.pruneBuildsIfDue();
    return { ...this.#result({ problems, held: plan.held }, built), ...decided };
  }

  /** Editors and git delete a file and then write it. A plugin counts as gone only if it stays away for `graceMs`. */
  async #readSettled(graceMs: number, signal?: AbortSignal): Promise<Folder | Problem> {
    const deadline = performance.now() + graceMs;
    for (;;) {
      const folder = this.#options.folder.read();
      const justLeft = this.#options.store.head.slots.entries().some(([plugin, slot]) => {
        if (folder instanceof Map && folder.has(plugin)) return false;
        return slot.proposed ? slot.proposed.build : !findHold(slot, null) && slot.build;
      });
      if (!justLeft || performance.now() >= deadline) return folder;
      await sleep(POLL_MS, undefined, { signal });
    }
  }

  /** An agent's tools can cause an approval only here, and only under a policy that a person has set. */
  async #approveByPolicy(policy: Policy): Promise<Pick<ProposeResult, "activated" | "notApproved">> {
    if (policy === "ask") return {};
    const { store, manager } = this.#options;
    const choice = await withCurrentReplays(this.#options, (active, reports) =>
      chooseByPolicy(policy, active, store.builds, reports),
    );
    if (!choice) return {};
    const { digest, only, notApproved } = choice;
    const left = notApproved.length > 0 ? { notApproved } : {};
    if (only.length === 0) return left;
    try {
      const generation = await manager.approve({ digest, only }, `policy ${policy}`);
      return { activated: { generation, plugins: only }, ...left };
    } catch (error) {
      if (errorCode(error) !== "stale" && errorCode(error) !== "no_proposal") throw error;
      return this.#approveByPolicy(policy); // A person or a revert changed the proposal meanwhile.
    }
  }

  #result({ problems, held }: Pick<Plan, "problems" | "held">, built: string[]): ProposeResult {
    const { events, store } = this.#options;
    events.emit("folder.read", { built, problems, held });
    const waiting = findProposal(store.head);
    return { proposal: waiting ? { generation: waiting.generation, digest: waiting.digest } : null, problems, held };
  }

  /** Returns `undefined` for an unreadable rho.lock, so that its pinned versions or newer format aren't overwritten. */
  #readLockfile(frozen: boolean | undefined): LockSides | undefined {
    try {
      const sides = this.#options.folder.lockfile.read();
      if (frozen && sides.length > 1) throw conflictedLockfile();
      return sides;
    } catch (error) {
      if (frozen) throw error;
      reportFailure(this.#options.events, "reading the versions of packages", error);
      return undefined;
    }
  }

  async #plan(folder: Folder, lock: LockSides, options: ProposeOptions): Promise<Plan> {
    const { manager, store, builtInTools } = this.#options;
    const { head } = store;
    const problems = options.frozen ? sourceMismatches(folder, lock[0] ?? new Map()) : [];
    const plan: Plan = { changes: new Map(), isRepinned: false, builds: new Map(), problems, held: [] };
    if (plan.problems.length > 0) return plan;

    for (const plugin of [...new Set([...folder.keys(), ...head.slots.keys()])].sort()) {
      options.signal?.throwIfAborted();
      const [found, slot] = [folder.get(plugin), getSlot(head, plugin)];
      if (Array.isArray(found)) {
        plan.problems.push(...found);
        continue;
      }
      const source = found?.sourceHash ?? null;
      const isWaiting = isProposed(slot, source);
      const locked = findEntry(lock, plugin, found?.sourceHash);
      const isRetried = options.retry && this.#isWorthRetrying(slot);
      const isRepinned =
        slot.build?.sourceHash === source && hasDifferentPins(locked, manager.active().findBuild(plugin));
      const hold = options.retry || isWaiting ? undefined : findHold(slot, source);
      const held = hold && describeHold(plugin, slot, source);
      if (held) plan.held.push(held);
      const isWanted = isWaiting || isRetried || differs(slot, source);
      if (hold || !(isWanted || isRepinned)) continue;
      const result = found && (await this.#build(found, options.retry ? undefined : slot, locked));
      if (result && "problems" in result) {
        plan.problems.push(...result.problems);
        continue;
      }
      if (result) plan.builds.set(plugin, result.build);
      // Different pins can still resolve to the build that is already active.
      if (!isWanted && result?.build.id === slot.build?.id) continue;
      plan.changes.set(plugin, result?.build);
      plan.isRepinned ||= isRepinned;
    }

    const members = new Map([...plan.changes].map(([plugin, build]) => [plugin, build?.declaration]));
    const conflicts =
      members.size > 0 ? findConflicts(manager.active().allDeclarations(), members, builtInTools()) : [];
    plan.problems.push(...conflicts.map((conflict) => locateConflict(conflict, plan.changes.get(conflict.plugin))));
    for (const { plugin } of plan.problems) plan.changes.delete(plugin);
    for (const [plugin, found] of options.frozen ? folder : []) {
      const build = plan.changes.get(plugin) ?? manager.active().findBuild(plugin);
      if (build && "sourceHash" in found && build.sourceHash === found.sourceHash) {
        plan.problems.push(...buildMismatches(build, lock[0]?.get(plugin)));
      }
    }
    return plan;
  }

  /** Whether building the active source again could help. */
  #isWorthRetrying({ build, suspended }: Slot): boolean {
    return build !== undefined && (suspended !== undefined || !this.#options.store.builds.isWhole(build.id));
  }

  async #build(snapshot: Snapshot, slot: Slot | undefined, locked: LockEntry | undefined): Promise<Compiled> {
    const { store, manager, compile } = this.#options;
    const { name, sourceHash } = snapshot;
    const waiting = slot?.proposed?.build;
    const stored = waiting?.sourceHash === sourceHash ? store.builds.whole(waiting.id) : undefined;
    if (stored && !hasDifferentPins(locked, stored)) return { build: stored };
    const pinned = locked?.packages ?? manager.active().findBuild(name)?.declaration.packages;
    const key = JSON.stringify([sourceHash, pinned]);
    const known = this.#compiled.get(name);
    if (known?.key === key) return known.result;
    const result = await compile(snapshot, { pinned });
    this.#compiled.set(name, { key, result });
    return result;
  }

  /** Replays past calls, then stores the builds, reports and proposal together. Returns the newly proposed plugins. */
  async #store(
    { changes, isRepinned }: Plan,
    present: Set<string>,
    options: ProposeOptions,
    trigger: Trigger,
  ): Promise<string[]> {
    const { store, manager, events } = this.#options;
    await store.journal.flush();
    const replays = new Map<Build, StoredReplay>();
    for (const build of changes.values()) {
      if (!build) continue;
      const [known, { signal }] = [store.records.findReplay(build.sourceHash), options];
      const retry = trigger === "asked";
      replays.set(build, await replay(this.#options, asStoredBuild(build), { known, retry, signal }));
    }
    const before = findProposal(store.head);
    const retry = options.retry ?? false;
    if (!before && changes.size === 0 && propose(store.head, new Map(), present, retry).slots.size === 0) return [];

    const built: string[] = [];
    const decide = (head: Head): Step => {
      const wanted = new Map<string, ProposedChange>();
      for (const [plugin, build] of changes) {
        const { proposed } = getSlot(head, plugin);
        const isNew = !proposed || proposed.build?.id !== build?.id;
        if (isNew) built.push(plugin);
        if (build && (isNew || retry || !store.builds.isWhole(build.id))) store.builds.put(build);
        const note = (isNew ? undefined : proposed.note) ?? options.note?.slice(0, MAX_NOTE_CHARS);
        wanted.set(plugin, { build: build && toBuildRef(build), note });
        this.#compiled.delete(plugin);
      }
      for (const [build, replayed] of replays)
        store.records.putReplay(build.declaration.name, build.sourceHash, replayed);
      return propose(head, wanted, present, retry || isRepinned);
    };
    await manager.commit(decide, { durable: false }); // A proposal that a power cut loses can be made again.
    const after = findProposal(store.head);
    if (after && after.digest !== before?.digest) {
      const { generation, digest } = after;
      events.emit("proposal.made", { generation, digest, plugins: after.changes.map(({ plugin }) => plugin) });
    }
    return built;
  }
}

/** Gives a conflict a file and a line, by searching the plugin's source for its `word`. */
function locateConflict({ word, other: _, ...problem }: Conflict, build: Build | undefined): Problem {
  if (!build) return problem;
  const entry = findEntryFile({ name: problem.plugin, sources: build.sources });
  const pattern = new RegExp(problem.code === "name_taken" ? `["'\`]${word}["'\`]` : `\\b${word}\\b`);
  for (const file of [entry, ...Object.keys(build.sources)]) {
    const line = (build.sources[file] ?? "").split("\n").findIndex((text) => pattern.test(text)) + 1;
    if (line > 0) return { ...problem, file, line };
  }
  return { ...problem, file: entry, line: 1 };
}
