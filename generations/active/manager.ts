import { RhoError } from "../../base/errors.ts";
import type { WriteOptions } from "../../base/sqlite/database.ts";
import type { Emitter } from "../events.ts";
import { explainConflict, findCompanions, missingCompanions } from "../lifecycle/companions.ts";
import { findConflicts } from "../lifecycle/conflicts.ts";
import { forgetCrashMessages } from "../lifecycle/crashes.ts";
import type { Policy } from "../lifecycle/policy.ts";
import type { Step } from "../lifecycle/state.ts";
import * as rules from "../lifecycle/transitions.ts";
import type { Head } from "../store/head.ts";
import type { Store } from "../store/store.ts";
import { ActiveGeneration, cannotRead } from "./active.ts";

/** Bounded, since the reason is stored with each rejected plugin, and is shown to the agent. */
const MAX_REASON_CHARS = 8192;

export interface Approval {
  digest: string;
  /** Approves only these plugins, and leaves the rest waiting. */
  only?: string[];
  /** Where the person approved, such as "the console". `rho generations` shows it. */
  place?: string;
}

interface CommitOptions extends WriteOptions {
  /** The digest that was approved, for the event. */
  digest?: string;
  /** Makes further writes in the same transaction, after the step is applied. */
  alongside?(): void;
}

/** Approves, rejects and pauses plugins: stores what the pure rules in lifecycle/ decide, and emits the events. */
export class GenerationManager {
  readonly #store: Store;
  readonly #events: Emitter;
  /** Whether safe mode is on for this process only. */
  readonly forcedSafe: boolean;
  #active: ActiveGeneration | undefined;

  constructor(store: Store, events: Emitter, forcedSafe: boolean) {
    this.#store = store;
    this.#events = events;
    this.forcedSafe = forcedSafe;
  }

  /** The generation that is active now, whichever process activated it. */
  readonly active = (): ActiveGeneration => {
    const { head, builds } = this.#store;
    if (this.#active?.head !== head) this.#active = new ActiveGeneration(head, builds, this.forcedSafe, this.#active);
    return this.#active;
  };

  /**
   * Calls `decide` inside the transaction, so that no other process can change the state before the step is applied.
   * Returns the step, and the state from before it.
   */
  async commit<S extends Step | undefined>(
    decide: (head: Head) => S,
    options: CommitOptions = {},
  ): Promise<{ step: S; head: Head }> {
    const store = this.#store;
    const { digest, alongside } = options;
    const { step, head } = await store.change((head) => {
      const step = decide(head);
      if (step) store.apply(head, step);
      alongside?.();
      for (const plugin of step?.cause ? step.slots.keys() : []) store.copies.dropOld(plugin);
      return { step, head };
    }, options);
    if (step?.cause)
      this.#events.emit("generation.activated", { generation: head.generation + 1, ...step.cause, digest });
    return { step, head };
  }

  /** Returns the new generation's number. */
  async approve(choice: Approval, by = "person"): Promise<number> {
    const { builds } = this.#store;
    const decide = (head: Head): Step => {
      const step = rules.approve(head, { ...choice, by });
      const taken = [...step.slots].map(([plugin, { build }]) => [plugin, build && builds.get(build.id)] as const);
      for (const [, build] of taken) build?.bundle(); // Throws if it is damaged.
      // A partial approval, or a revert since the proposal, can cause a clash of tool names or an unmet requirement.
      const declarations = new Map(taken.map(([plugin, build]) => [plugin, build?.declaration]));
      const active = this.active().allDeclarations();
      const [conflict] = findConflicts(active, declarations, new Set());
      if (!conflict) return step;
      const { changes } = rules.requireProposal(head);
      const waiting = new Map(changes.map(({ plugin, build }) => [plugin, builds.find(build?.id)?.declaration]));
      const chosen = [...step.slots.keys()];
      const missing = new Set(chosen.flatMap(findCompanions(active, waiting))).difference(step.slots);
      if (missing.size > 0) throw missingCompanions(conflict.code, chosen, [...missing]);
      const problem = `${conflict.plugin} can't be approved. ${explainConflict(head, conflict)}`;
      throw new RhoError(conflict.code, { problem });
    };
    return (await this.commit(decide, { digest: choice.digest })).head.generation + 1;
  }

  /** Returns the plugins that were rejected. */
  async reject(choice: rules.Rejection): Promise<string[]> {
    if ((choice.reason?.length ?? 0) > MAX_REASON_CHARS) {
      const problem = `A reason may have ${MAX_REASON_CHARS} characters at most, so nothing was rejected.`;
      throw new RhoError("too_large", { problem, remedy: "Shorten it." });
    }
    const { head, step } = await this.commit((head) => rules.reject(head, choice));
    const { generation, digest } = rules.requireProposal(head);
    const plugins = [...step.slots.keys()];
    this.#events.emit("proposal.rejected", { generation, digest, plugins, reason: choice.reason });
    return plugins;
  }

  async setEnabled(plugin: string, enabled: boolean): Promise<void> {
    await this.commit((head) => rules.setEnabled(head, plugin, enabled));
    if (enabled) this.#events.emit("plugin.resumed", { plugin });
    else this.#events.emit("plugin.paused", { plugin, reason: rules.whyDisabled(plugin) });
  }

  /** Refuses to turn safe mode off while a build of the active generation is damaged. */
  async setSafeMode(on: boolean, reason = "A person turned it on."): Promise<void> {
    const { head, builds } = this.#store;
    if (on === (head.safeMode !== undefined)) return;
    const unreadable = on ? [] : new ActiveGeneration({ ...head, safeMode: undefined }, builds, false).unreadable;
    if (unreadable.length > 0) throw new RhoError("corrupt", { problem: cannotRead(head.generation, unreadable) });
    await this.#store.set("safe_mode", on ? reason : null);
    this.#events.emit("safe-mode.changed", { on, reason: on ? reason : undefined });
  }

  async setPolicy(policy: Policy): Promise<void> {
    await this.#store.set("policy", policy);
    this.#events.emit("policy.changed", { policy });
  }

  /** Erases one plugin's recorded calls, or every plugin's, and everything else in the database that quotes them. */
  async clearRecords(plugin: string | undefined): Promise<void> {
    const alongside = (): void => this.#store.records.clear(plugin);
    await this.#store.records.withContents(async (contents) => {
      await this.commit((head) => forgetCrashMessages(head, plugin), { alongside });
      await contents.sweep();
    });
    await this.#store.eraseDeleted();
    this.#events.emit("records.cleared", { plugin });
  }
}
