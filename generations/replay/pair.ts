// The two builds that a replay compares, and the isolates that it runs them in.
import { randomUUID } from "node:crypto";
import type { Declaration } from "../../sandbox/build.ts";
import type { Source, Today } from "../../sandbox/effects/playback.ts";
import type { Dependencies } from "../dependencies.ts";
import { grantsTrait, listGrants } from "../review/grants.ts";
import type { StoredBuild } from "../store/builds.ts";
import { limitAgentCode, type PathFilter } from "../trial/reach.ts";
import { type Attempt, type AttemptOptions, attempt } from "./attempt.ts";
import { compare } from "./compare.ts";
import { findWithheld, isPrivate, toStricter, type Withheld } from "./for-agent.ts";
import type { CallRecord } from "./record.ts";
import { listJobs, parseStoredName } from "./subjects.ts";
import type { Mismatch } from "./values.ts";

export type ReplayDependencies = Dependencies<"store" | "sandbox" | "manager">;

export type Side = "active" | "proposed";

export interface RunOptions extends Pick<AttemptOptions, "environment" | "isPaced" | "isRandom"> {
  /**
   * Each build has one isolate for the recorded calls in their order, so that its module variables carry over as they
   * would for real, and a spare one for other runs.
   */
  isolate: "in order" | "spare" | "fresh";
  instead: ReadonlySet<Source>;
  /** Lets two runs share the output of a command that both make. */
  outputs?: Today["outputs"];
}

interface Builds extends Record<Side, StoredBuild> {
  /** The programs that a person has granted to the plugin as it is now. */
  programs: string[];
}

/** The calls that share isolates, and so can pass data to each other. */
interface Lane {
  /** Isolates are cached by build id. With ids of its own, a replay leaves those of real calls alone. */
  id: string;
  /** What only the proposed build has stored so far, such as a cache. Its later calls find it. */
  carried: Map<string, string>;
  /** It never lessens, since a build can keep what it saw in one call, and show it in any later one. */
  withheld: Withheld;
}

const createLane = (withheld: Withheld): Lane => ({ id: randomUUID(), carried: new Map(), withheld });

/** The start of a key, such as "note" in "note:12". */
const toNamespace = (key: string): string => key.replace(/[:/._-].*/s, "");

export class Pair implements Disposable {
  readonly builds: Builds;
  /** What unapproved code may read of today's files. */
  readonly #reach: PathFilter;
  readonly #deps: ReplayDependencies;
  readonly #signal: AbortSignal | undefined;
  readonly #used = new Set<string>();
  /** Private calls run apart from the others, whose details the agent may then still see. */
  readonly #lanes = { open: createLane(undefined), private: createLane("details") };
  readonly #laneOf = new WeakMap<CallRecord, Lane>();
  #namespaces: Set<string> | undefined;

  constructor(deps: ReplayDependencies, builds: Builds, signal: AbortSignal | undefined) {
    this.#deps = deps;
    this.builds = builds;
    this.#reach = limitAgentCode(deps.sandbox.bounds.root);
    this.#signal = signal;
  }

  #getLane(record: CallRecord): Lane {
    const lane = this.#laneOf.get(record) ?? this.#lanes[isPrivate(record, this.#reach) ? "private" : "open"];
    this.#laneOf.set(record, lane);
    return lane;
  }

  /** Says what the agent may not learn of the runs of this call so far. */
  getWithheld(record: CallRecord): Withheld {
    return this.#getLane(record).withheld;
  }

  async run(
    side: Side,
    record: CallRecord,
    { isolate, instead, outputs = new Map(), ...rest }: RunOptions,
  ): Promise<Attempt> {
    const { store, sandbox } = this.#deps;
    const { declaration } = this.builds[side];
    const lane = this.#getLane(record);
    const id = `${lane.id} ${side} ${isolate}`;
    this.#used.add(id);
    const storage = store.storage.view(declaration.name);
    const usesFiles = (tool: string): boolean => this.#usesFiles(declaration, tool);
    const today = {
      reach: this.#reach,
      storage,
      programs: this.builds.programs,
      env: sandbox.env,
      usesFiles,
      instead,
      outputs,
    };
    const attempted = await attempt(sandbox, { ...this.builds[side], id }, record, {
      ...rest,
      jobs: listJobs(declaration, parseStoredName(record.tool)),
      today,
      carried: side === "proposed" && isolate === "in order" ? new Map(lane.carried) : undefined,
      warm: isolate !== "fresh",
      signal: this.#signal,
    });
    lane.withheld = toStricter(lane.withheld, findWithheld(attempted.playback, side === "proposed"));
    return attempted;
  }

  #usesFiles(caller: Declaration, tool: string): boolean {
    const grants = listGrants(
      { ...caller, permissions: { ...caller.permissions, tools: [tool] } },
      this.#deps.manager.active().allDeclarations(),
    );
    const through = grants.filter((grant) => grant.through !== undefined);
    return grants.some(({ isForeign }) => isForeign) || grantsTrait(through, "reads") || grantsTrait(through, "writes");
  }

  #isKnownKey(key: string): boolean {
    const { store } = this.#deps;
    this.#namespaces ??= new Set([...store.storage.view(this.builds.active.declaration.name).keys()].map(toNamespace));
    return this.#namespaces.has(toNamespace(key));
  }

  compare({ tool, input }: CallRecord, before: Attempt, after: Attempt): Promise<Mismatch[]> {
    const { head, storage } = this.#deps.store;
    const { kind } = parseStoredName(tool);
    return compare(before, after, {
      kind,
      input: JSON.stringify(input),
      redactor: head.redactor,
      isKnownKey: (key) => this.#isKnownKey(key),
      isStored: (key) => storage.view(this.builds.active.declaration.name).get(key) !== undefined,
    });
  }

  /** Keeps what only the proposed build stored in this call, for its next ones. */
  carryStorage(record: CallRecord, { playback: old }: Attempt, { playback: now, outcome }: Attempt): void {
    if (!outcome.ok || old.obstacle || now.obstacle) return;
    const { carried } = this.#getLane(record);
    for (const [key, value] of now.storage.writes) {
      if (value === undefined || old.storage.writes.has(key) || this.#isKnownKey(key)) carried.delete(key);
      else carried.set(key, value);
    }
  }

  [Symbol.dispose](): void {
    for (const id of this.#used) this.#deps.sandbox.forget(id);
  }
}
