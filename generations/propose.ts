import { conflictedLockfile, findEntry, type Locked, type Sides } from "../lockfile/lockfile.ts";
import type { Build } from "../sandbox/build.ts";
import type { Compiled } from "../sandbox/compile/compiler.ts";
import type { Problem } from "../sandbox/compile/problem.ts";
import { entryOf, type Snapshot } from "../sandbox/compile/snapshot.ts";
import { approveByPolicy, builtInTools } from "./decide.ts";
import { type Folder, isSameFolder, readFolder, settledFolder } from "./folder.ts";
import { buildMismatches, sourceMismatches } from "./frozen.ts";
import { collectNowAndThen } from "./gc.ts";
import type { Keeper } from "./keeper.ts";
import { type Conflict, conflictsOf } from "./lifecycle/conflicts.ts";
import type { Policy } from "./lifecycle/policy.ts";
import { type Hold, type Proposed, proposalOf, refOf, type Slot, slotOf } from "./lifecycle/state.ts";
import { differs, holdOn, propose } from "./lifecycle/transitions.ts";
import { isPinnedOtherwise, LockWriter } from "./lock-writer.ts";
import { type Replayed, replay } from "./replay/replay.ts";
import { runnableOf } from "./store/builds.ts";

export interface ProposeOptions {
  /** Also builds what was reverted, rolled back or rejected, and what is paused or damaged. */
  retry?: boolean;
  /** Proposes nothing unless the folder is what rho.lock says. */
  frozen?: boolean;
  /** What the change is for. The review shows it as the author's words. */
  note?: string;
  signal?: AbortSignal;
}

export interface Proposing {
  /** What now waits for a person. */
  proposal: { generation: number; digest: string } | null;
  problems: Problem[];
  /** Sources that are not proposed again until they change. */
  held: (Pick<Hold, "why" | "reason"> & { plugin: string })[];
  /** What a policy approved. */
  activated?: { generation: number; plugins: string[] };
}

export const REMOVAL_GRACE_MS = { asked: 100, watching: 1000 };
const MAX_ROUNDS = 5;
const MAX_NOTE_CHARS = 2000;

interface Plan {
  /** `undefined` is a removal. */
  changes: Map<string, Build | undefined>;
  /** Whether a change has the active source, and differs only in the packages that rho.lock pins. */
  isRepinned: boolean;
  /** All that was built, also what can't be proposed. */
  builds: Map<string, Build>;
  problems: Problem[];
  held: Proposing["held"];
}

/** Turns the plugins folder into the proposal, and into rho.lock. */
export class Proposer {
  readonly #keeper: Keeper;
  readonly #policy: Policy | undefined;
  /** What each plugin's latest source compiled to, for as long as it is in no proposal. */
  readonly #compiled = new Map<string, { key: string; result: Compiled }>();
  readonly #lockWriter: LockWriter;
  readonly #requireSameProject: () => void;

  /** `policy` takes the place of the standing one. `requireSameProject` throws if the folder is now another project's. */
  constructor(keeper: Keeper, policy: Policy | undefined, requireSameProject: () => void = () => undefined) {
    this.#requireSameProject = requireSameProject;
    this.#keeper = keeper;
    this.#policy = policy;
    this.#lockWriter = new LockWriter(keeper);
  }

  get policy(): Policy {
    return this.#policy ?? this.#keeper.store.head.policy;
  }

  async propose(options: ProposeOptions, occasion: keyof typeof REMOVAL_GRACE_MS = "asked"): Promise<Proposing> {
    const keeper = this.#keeper;
    // One at a time across processes, so that an older reading of the folder never replaces a newer one.
    using _lock = await keeper.store.locks.take("propose", options.signal);
    if (occasion === "asked") {
      this.#compiled.clear(); // A problem may have been the network's.
      keeper.reader.distrust(); // Asking works even where a file system's times can't be relied on.
    }
    let folder: Folder | Problem;
    let plan: Plan | undefined;
    let lock: Sides | undefined;
    for (let round = 1; ; round++) {
      folder = await settledFolder(keeper, REMOVAL_GRACE_MS[occasion], options.signal);
      this.#requireSameProject();
      if (!(folder instanceof Map)) return this.#result({ problems: [folder], held: [] }, []);
      lock = this.#readLockfile(options.frozen);
      plan = await this.#plan(folder, lock ?? [], options);
      // Files that changed meanwhile may have been half of a save.
      if (round === MAX_ROUNDS || plan.changes.size + plan.problems.length === 0) break;
      if (isSameFolder(readFolder(keeper), folder)) break;
    }
    const problems = plan.problems.map((found) => (found.file ? { ...found, file: keeper.pathOf(found.file) } : found));
    if (options.frozen && problems.length > 0) return this.#result({ problems, held: plan.held }, []);
    if (lock && !options.frozen) {
      const reading = { folder, lock, builds: plan.builds, failed: new Set(problems.map(({ plugin }) => plugin)) };
      await this.#lockWriter.update(reading, occasion).catch((error) => keeper.report("writing rho.lock", error));
    }
    const built = await this.#store(plan, new Set(folder.keys()), options);
    const activated = await approveByPolicy(keeper, this.policy);
    if (built.length > 0) await collectNowAndThen(keeper);
    return { ...this.#result({ problems, held: plan.held }, built), ...(activated && { activated }) };
  }

  #result({ problems, held }: Pick<Plan, "problems" | "held">, built: string[]): Proposing {
    const { ctx, store } = this.#keeper;
    ctx.emit("folder.read", { built, problems, held });
    const waiting = proposalOf(store.head);
    return { proposal: waiting ? { generation: waiting.generation, digest: waiting.digest } : null, problems, held };
  }

  /** `undefined` for a file that can't be read. That is left as it is, since it may hold pins or be a newer rho's. */
  #readLockfile(frozen: boolean | undefined): Sides | undefined {
    try {
      const sides = this.#keeper.lockfile.read();
      if (frozen && sides.length > 1) throw conflictedLockfile();
      return sides;
    } catch (error) {
      if (frozen) throw error;
      this.#keeper.report("reading the versions of packages", error);
      return undefined;
    }
  }

  async #plan(folder: Folder, lock: Sides, options: ProposeOptions): Promise<Plan> {
    const keeper = this.#keeper;
    const { head } = keeper.store;
    const problems = options.frozen ? sourceMismatches(folder, lock[0] ?? new Map()) : [];
    const plan: Plan = { changes: new Map(), isRepinned: false, builds: new Map(), problems, held: [] };
    if (plan.problems.length > 0) return plan;

    for (const plugin of [...new Set([...folder.keys(), ...head.slots.keys()])].sort()) {
      options.signal?.throwIfAborted();
      const [found, slot] = [folder.get(plugin), slotOf(head, plugin)];
      if (Array.isArray(found)) {
        plan.problems.push(...found);
        continue;
      }
      const source = found?.sourceHash ?? null;
      const isWaiting = slot.proposed !== undefined && (slot.proposed.build?.sourceHash ?? null) === source;
      const locked = findEntry(lock, plugin, found?.sourceHash);
      const isRetried = options.retry && this.#isWorthRetrying(slot);
      const isRepinned = slot.build?.sourceHash === source && isPinnedOtherwise(locked, keeper.buildOf(plugin));
      const hold = options.retry || isWaiting ? undefined : holdOn(slot, source);
      if (hold && (differs(slot, source) || slot.suspended))
        plan.held.push({ plugin, why: hold.why, reason: hold.reason });
      const isWanted = isWaiting || isRetried || differs(slot, source);
      if (hold || !(isWanted || isRepinned)) continue;
      const result = found && (await this.#build(found, options.retry ? undefined : slot, locked));
      if (result && "problems" in result) {
        plan.problems.push(...result.problems);
        continue;
      }
      if (result) plan.builds.set(plugin, result.build);
      // Other pins can still lead to the build that is active.
      if (!isWanted && result?.build.id === slot.build?.id) continue;
      plan.changes.set(plugin, result?.build);
      plan.isRepinned ||= isRepinned;
    }

    const members = new Map([...plan.changes].map(([plugin, build]) => [plugin, build?.declaration]));
    for (const conflict of members.size > 0 ? conflictsOf(keeper.declarations(), members, builtInTools(keeper)) : []) {
      plan.problems.push(placed(conflict, plan.changes.get(conflict.plugin)));
    }
    for (const { plugin } of plan.problems) plan.changes.delete(plugin);
    for (const [plugin, found] of options.frozen ? folder : []) {
      const build = plan.changes.get(plugin) ?? keeper.buildOf(plugin);
      if (build && "sourceHash" in found && build.sourceHash === found.sourceHash) {
        plan.problems.push(...buildMismatches(build, lock[0]?.get(plugin)));
      }
    }
    return plan;
  }

  /** Whether building the active source again could help. */
  #isWorthRetrying({ build, suspended }: Slot): boolean {
    return build !== undefined && (suspended !== undefined || !this.#keeper.store.builds.isWhole(build.id));
  }

  async #build(snapshot: Snapshot, slot: Slot | undefined, locked: Locked | undefined): Promise<Compiled> {
    const keeper = this.#keeper;
    const { name, sourceHash } = snapshot;
    const waiting = slot?.proposed?.build;
    const stored = waiting?.sourceHash === sourceHash ? keeper.store.builds.whole(waiting.id) : undefined;
    if (stored && !isPinnedOtherwise(locked, stored)) return { build: stored };
    const pinned = locked?.packages ?? keeper.buildOf(name)?.declaration.packages;
    const key = JSON.stringify([sourceHash, pinned]);
    const known = this.#compiled.get(name);
    if (known?.key === key) return known.result;
    const result = await (await keeper.compiler()).compile(snapshot, { pinned });
    this.#compiled.set(name, { key, result });
    return result;
  }

  /** Replays, and writes builds, reports and the proposal in one transaction. Returns the plugins that are new in it. */
  async #store({ changes, isRepinned }: Plan, present: Set<string>, options: ProposeOptions): Promise<string[]> {
    const keeper = this.#keeper;
    const { store, journal } = keeper;
    await journal.flush();
    const replays = new Map<Build, Replayed>();
    for (const build of changes.values()) {
      if (build) replays.set(build, await replay(keeper, runnableOf(build), options.signal));
    }
    const before = proposalOf(store.head);
    const retry = options.retry ?? false;
    if (!before && changes.size === 0 && propose(store.head, new Map(), present, retry).slots.size === 0) return [];

    const built: string[] = [];
    await keeper.commit(
      (head) => {
        const wanted = new Map<string, Proposed>();
        for (const [plugin, build] of changes) {
          const { proposed } = slotOf(head, plugin);
          const isNew = !proposed || proposed.build?.id !== build?.id;
          if (isNew) built.push(plugin);
          if (build && (isNew || retry || !store.builds.isWhole(build.id))) store.builds.put(build);
          const note = (isNew ? undefined : proposed.note) ?? options.note?.slice(0, MAX_NOTE_CHARS);
          wanted.set(plugin, { build: build && refOf(build), note });
          this.#compiled.delete(plugin);
        }
        for (const [build, replayed] of replays)
          journal.records.putReplay(build.declaration.name, build.sourceHash, replayed);
        return propose(head, wanted, present, retry || isRepinned);
      },
      { durable: false },
    ); // A proposal that a power cut loses can be made again.
    const after = proposalOf(store.head);
    if (after && after.digest !== before?.digest) {
      const { generation, digest } = after;
      keeper.ctx.emit("proposal.made", { generation, digest, plugins: after.changes.map(({ plugin }) => plugin) });
    }
    return built;
  }
}

function placed({ word, ...problem }: Conflict, build: Build | undefined): Problem {
  if (!build) return problem;
  const entry = entryOf({ name: problem.plugin, sources: build.sources });
  const pattern = new RegExp(problem.code === "name_taken" ? `["'\`]${word}["'\`]` : `\\b${word}\\b`);
  for (const file of [entry, ...Object.keys(build.sources)]) {
    const line = (build.sources[file] ?? "").split("\n").findIndex((text) => pattern.test(text)) + 1;
    if (line > 0) return { ...problem, file, line };
  }
  return { ...problem, file: entry, line: 1 };
}
