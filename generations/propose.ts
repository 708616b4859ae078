import { isDeepStrictEqual } from "node:util";
import type { Locked } from "../lockfile/lockfile.ts";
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

const REMOVAL_GRACE_MS = { asked: 100, watching: 1000 };
const MAX_ROUNDS = 5;
const MAX_NOTE_CHARS = 2000;

interface Plan {
  /** `undefined` is a removal. */
  changes: Map<string, Build | undefined>;
  problems: Problem[];
  held: Proposing["held"];
}

/** Turns the plugins folder into the proposal. */
export class Proposer {
  readonly #keeper: Keeper;
  readonly #policy: Policy | undefined;
  /** What each plugin's latest source compiled to, for as long as it is in no proposal. */
  readonly #compiled = new Map<string, { sourceHash: string; result: Compiled }>();

  /** `policy` takes the place of the standing one. */
  constructor(keeper: Keeper, policy: Policy | undefined) {
    this.#keeper = keeper;
    this.#policy = policy;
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
    for (let round = 1; ; round++) {
      folder = await settledFolder(keeper, REMOVAL_GRACE_MS[occasion], options.signal);
      if (!(folder instanceof Map)) return this.#result({ problems: [folder], held: [] }, []);
      plan = await this.#plan(folder, options);
      // Files that changed meanwhile may have been half of a save.
      if (round === MAX_ROUNDS || plan.changes.size + plan.problems.length === 0) break;
      if (isSameFolder(readFolder(keeper), folder)) break;
    }
    const problems = plan.problems.map((found) => (found.file ? { ...found, file: keeper.pathOf(found.file) } : found));
    if (options.frozen && problems.length > 0) return this.#result({ problems, held: plan.held }, []);
    const built = await this.#store(plan.changes, new Set(folder.keys()), options);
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

  #lockfile(frozen: boolean | undefined): ReadonlyMap<string, Locked> {
    try {
      return this.#keeper.lockfile.read() ?? new Map();
    } catch (error) {
      if (frozen) throw error;
      this.#keeper.report("reading the versions of packages", error);
      return new Map();
    }
  }

  async #plan(folder: Folder, options: ProposeOptions): Promise<Plan> {
    const keeper = this.#keeper;
    const { head } = keeper.store;
    const locked = this.#lockfile(options.frozen);
    const plan: Plan = {
      changes: new Map(),
      problems: options.frozen ? sourceMismatches(folder, locked) : [],
      held: [],
    };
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
      const isRetried = options.retry && this.#isWorthRetrying(plugin, slot, locked.get(plugin));
      const hold = options.retry || isWaiting ? undefined : holdOn(slot, source);
      if (hold && (differs(slot, source) || slot.suspended))
        plan.held.push({ plugin, why: hold.why, reason: hold.reason });
      if (hold || !(isWaiting || isRetried || differs(slot, source))) continue;
      const result = found && (await this.#build(found, options.retry ? undefined : slot, locked.get(plugin)));
      if (result && "problems" in result) plan.problems.push(...result.problems);
      else plan.changes.set(plugin, result?.build);
    }

    const members = new Map([...plan.changes].map(([plugin, build]) => [plugin, build?.declaration]));
    for (const conflict of members.size > 0 ? conflictsOf(keeper.declarations(), members, builtInTools(keeper)) : []) {
      plan.problems.push(placed(conflict, plan.changes.get(conflict.plugin)));
    }
    for (const { plugin } of plan.problems) plan.changes.delete(plugin);
    for (const [plugin, found] of options.frozen ? folder : []) {
      const build = plan.changes.get(plugin) ?? keeper.buildOf(plugin);
      if (build && "sourceHash" in found && build.sourceHash === found.sourceHash) {
        plan.problems.push(...buildMismatches(build, locked.get(plugin)));
      }
    }
    return plan;
  }

  /** Whether building the active source again could help. */
  #isWorthRetrying(plugin: string, slot: Slot, locked: Locked | undefined): boolean {
    if (!slot.build) return false;
    const packages = this.#keeper.buildOf(plugin)?.declaration.packages;
    const isPinnedOtherwise = locked !== undefined && !isDeepStrictEqual(locked.packages ?? [], packages);
    return slot.suspended !== undefined || isPinnedOtherwise || !this.#keeper.store.builds.isWhole(slot.build.id);
  }

  async #build(snapshot: Snapshot, slot: Slot | undefined, locked: Locked | undefined): Promise<Compiled> {
    const keeper = this.#keeper;
    const { name, sourceHash } = snapshot;
    const waiting = slot?.proposed?.build;
    const stored = waiting?.sourceHash === sourceHash ? keeper.store.builds.whole(waiting.id) : undefined;
    if (stored) return { build: stored };
    const known = this.#compiled.get(name);
    if (known?.sourceHash === sourceHash) return known.result;
    const pinned = locked?.packages ?? keeper.buildOf(name)?.declaration.packages;
    const result = await (await keeper.compiler()).compile(snapshot, { pinned });
    this.#compiled.set(name, { sourceHash, result });
    return result;
  }

  /** Replays, and writes builds, reports and the proposal in one transaction. Returns the plugins that are new in it. */
  async #store(changes: Plan["changes"], present: Set<string>, options: ProposeOptions): Promise<string[]> {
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
        return propose(head, wanted, present, retry);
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
