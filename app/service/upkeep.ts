import { clearRecords } from "../../generations/clear.ts";
import { approve, setEnabled, setPolicy } from "../../generations/decide.ts";
import { follow, ticks } from "../../generations/follow.ts";
import { type Collected, collect } from "../../generations/gc.ts";
import { type Policy, parsePolicy } from "../../generations/lifecycle/policy.ts";
import { proposalOf } from "../../generations/lifecycle/state.ts";
import { type Restored, restore } from "../../generations/restore.ts";
import { diffGenerations } from "../../generations/review/review.ts";
import { planRollback, type RollbackOptions, type RollbackPlan } from "../../generations/rollback.ts";
import { listSecrets, removeSecret, requireSecretName, setSecret } from "../../generations/secrets.ts";
import { details, type PluginDetails, requireKnown, type Status, status } from "../../generations/status.ts";
import type { LogLine } from "../../generations/store/journal.ts";
import type { Records } from "../../generations/store/records.ts";
import type { Generation } from "../../generations/store/store.ts";
import type { App } from "../app.ts";
import { emptyNotice } from "../project/moved.ts";

export type { Crash } from "../../generations/events.ts";
export type { Proposing } from "../../generations/propose.ts";
export type { ReplayReport } from "../../generations/replay/replay.ts";
export type { Change, Review } from "../../generations/review/review.ts";
export type { History } from "../../generations/status.ts";
export type { LogLine, PluginDetails, Policy, RollbackPlan, Status };

export interface Recordings {
  recording: boolean;
  records: ReturnType<Records["counts"]>;
}

export interface Secrets {
  secrets: ReturnType<typeof listSecrets>;
}

/** What rho's own front ends can do beyond the library. */
export interface Upkeep {
  /** A person's approval. The history names the `place` where they gave it. */
  approveIn(place: string, choice: { digest: string; only?: string[] }): Promise<Status>;
  /** Does work that is about one proposal. Its signal aborts as soon as that is decided or replaced. */
  whileProposed<T>(digest: string, signal: AbortSignal, work: (stands: AbortSignal) => Promise<T>): Promise<T>;
  /** The library's, without the wait. */
  status(): Status;
  planRollback(options: RollbackOptions): RollbackPlan;
  diff(from: number, to: number): ReturnType<typeof diffGenerations>;
  generationsAfter(generation: number): Generation[];
  show(plugin: string): Promise<PluginDetails>;
  setEnabled(plugin: string, enabled: boolean): Promise<Status>;
  restore(plugin: string, generation?: number): Promise<Restored>;
  /** Sets the standing policy, if one is given. */
  policy(policy?: string): Promise<{ policy: Policy }>;
  gc(keep?: number): Promise<Collected & { checkpoints: number }>;
  records(change: { recording?: boolean; clear?: { plugin?: string } }): Promise<Recordings>;
  requireSecretName(name: string): void;
  secrets(): Secrets;
  setSecret(name: string, value: string): Promise<void>;
  removeSecret(name: string): Promise<void>;
  logs(plugin: string): LogLine[];
  followLogs(plugin: string, signal: AbortSignal): AsyncGenerator<LogLine>;
  /** The status, now and whenever any process has changed something. */
  follow(signal: AbortSignal): AsyncGenerator<Status>;
  /** Says why nothing is active, in a project whose lockfile lists plugins. */
  notice(): string | undefined;
}

export function upkeepOf(app: App): Upkeep {
  const { keeper, project } = app;
  const { store, journal } = keeper;
  return {
    approveIn: (place, choice) =>
      app.run(async () => {
        await approve(keeper, { ...choice, place });
        return status(keeper);
      }),
    async whileProposed(digest, signal, work) {
      const over = new AbortController();
      const stands = AbortSignal.any([signal, over.signal]);
      const following = (async () => {
        for await (const head of follow(keeper, stands)) if (proposalOf(head)?.digest !== digest) break;
      })().finally(() => over.abort());
      const [result] = await Promise.all([work(stands).finally(() => over.abort()), following]);
      return result;
    },
    status: () => status(keeper),
    planRollback: (options) => planRollback(keeper, options),
    diff: (from, to) => diffGenerations(keeper, from, to),
    generationsAfter: (generation) => store.generations(generation),
    show: (plugin) => details(keeper, plugin),
    async setEnabled(plugin, enabled) {
      await setEnabled(keeper, plugin, enabled);
      return status(keeper);
    },
    restore: (plugin, generation) => restore(keeper, plugin, generation),
    async policy(policy) {
      if (policy !== undefined) await setPolicy(keeper, parsePolicy(policy));
      return { policy: store.head.policy };
    },
    async gc(keep) {
      const { freedBytes, ...pruned } = await collect(keeper, keep);
      const swept = await app.checkpoints.collect();
      return { ...pruned, checkpoints: swept.checkpoints, freedBytes: freedBytes + swept.freedBytes };
    },
    async records({ recording, clear }) {
      if (clear?.plugin !== undefined) requireKnown(keeper, clear.plugin);
      await journal.flush();
      if (recording !== undefined)
        await store.change(() => store.db.run("UPDATE head SET recording = ?", Number(recording)));
      if (clear) {
        await app.checkpoints.eraseInputs(clear.plugin === undefined ? undefined : store.builds.toolsOf(clear.plugin));
        await clearRecords(keeper, clear.plugin);
      }
      return { recording: store.head.recording, records: journal.records.counts() };
    },
    requireSecretName,
    secrets: () => ({ secrets: listSecrets(keeper) }),
    setSecret: (name, value) => setSecret(keeper, name, value),
    removeSecret: (name) => removeSecret(keeper, name),
    logs(plugin) {
      requireKnown(keeper, plugin);
      return journal.logs(plugin).map(({ id: _, ...line }) => line);
    },
    async *followLogs(plugin, signal) {
      requireKnown(keeper, plugin);
      let after = 0;
      for await (const _ of ticks(keeper, signal)) {
        for (const { id, ...line } of journal.logs(plugin, after)) {
          after = id;
          yield line;
        }
      }
    },
    async *follow(signal) {
      for await (const _ of follow(keeper, signal)) yield status(keeper);
    },
    notice: () => (store.head.generation + store.head.slots.size === 0 ? emptyNotice(project) : undefined),
  };
}
