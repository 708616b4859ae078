import { getStatus, type Status } from "../../generations/active/status.ts";
import { type Policy, parsePolicy } from "../../generations/lifecycle/policy.ts";
import { findProposal } from "../../generations/lifecycle/state.ts";
import type { Rejection } from "../../generations/lifecycle/transitions.ts";
import { type Held, listHeld } from "../../generations/propose/held.ts";
import type { ProposeOptions, ProposeResult } from "../../generations/propose/propose.ts";
import { findWorse, followCalls, requireNoWorse, type Seen } from "../../generations/review/newer-calls.ts";
import { type RecordedInput, type Review, readRecordedInput } from "../../generations/review/review.ts";
import type { Parts } from "../wiring/parts.ts";
import type { Work } from "./work.ts";

export { chooseChanges } from "../../generations/lifecycle/transitions.ts";
export type { ReplayReport } from "../../generations/replay/report.ts";
export type { Change } from "../../generations/review/change.ts";
export type { GenerationDiff, ReviewedChange } from "../../generations/review/review.ts";
export type { Level, Summary } from "../../generations/review/summary.ts";
export type { Policy, ProposeOptions, ProposeResult, RecordedInput, Review };

/** The status after a rejection, and the plugins that it took. */
export type Rejected = Status & { rejected: string[] };

export interface ProposalService {
  /** Problems in a plugin are returned, not thrown. */
  propose(options?: ProposeOptions): Promise<ProposeResult>;
  /** Proposes each save in the plugins folder, until rho closes. */
  watch(): Promise<void>;
  /** The sources in the folder that are not proposed, since they were rejected, reverted or rolled back. */
  held(): Held[];
  review(): Promise<Review>;
  /** The whole input of a past call, by the `id` that a review gives it. */
  recordedInput(id: number): Promise<RecordedInput>;
  /**
   * Approves for a person. `place` says where they were asked, such as "an MCP client", for `rho generations`. With the
   * `troubles` of the review that they saw, it fails as `stale` if newer calls have made the replay worse.
   */
  approve(choice: Omit<Seen, "troubles"> & Partial<Seen> & { place?: string }): Promise<Status>;
  reject(choice: Rejection): Promise<Rejected>;
  /** Yields a text now, and another whenever any process records a call of a plugin that the proposal changes. */
  followCalls(signal: AbortSignal): AsyncGenerator<string>;
  /** Resolves to true once newer calls make a review's replay worse, and to false if `signal` aborts first. */
  untilWorse(seen: Pick<Seen, "digest" | "troubles">, signal: AbortSignal): Promise<boolean>;
  /** Runs `task` with a signal that also aborts as soon as the proposal with that digest is decided or replaced. */
  whileProposed<T>(digest: string, signal: AbortSignal, task: (signal: AbortSignal) => Promise<T>): Promise<T>;
  /** The approval policy in force: that of `--approve`, or else the one saved with `rho policy`. */
  activePolicy(): Policy;
  /** Returns the project's saved approval policy, after setting it if one is given. */
  standingPolicy(policy?: string): Promise<{ policy: Policy }>;
}

export function createProposalService(
  work: Work,
  { generations, resources, options: { approve } }: Pick<Parts, "generations" | "resources" | "options">,
): ProposalService {
  const { proposals, manager, store } = generations;
  const status = (): Status => getStatus(manager.active());
  return {
    propose: (options) => work.run((signal) => proposals.propose({ ...options, signal }), options?.signal),
    watch: async () => void resources.use(await proposals.watch()),
    held: () => listHeld(generations),
    review: () => work.run((signal) => proposals.review({ signal })),
    recordedInput: (id) => work.run(() => readRecordedInput(generations, id)),
    approve: ({ troubles, ...choice }) =>
      work.run(async (signal) => {
        if (troubles) await requireNoWorse(generations, { ...choice, troubles }, signal);
        await manager.approve(choice);
        return status();
      }),
    reject: (choice) => work.run(() => manager.reject(choice).then((rejected) => ({ ...status(), rejected }))),
    followCalls: (signal) => followCalls(generations, signal),
    untilWorse: (seen, signal) =>
      work
        .run(async (stop) => {
          for await (const _ of followCalls(generations, stop))
            if ((await findWorse(generations, seen, stop)).length > 0) return true;
          return false;
        }, signal)
        // A failure is met again, and reported, if the person approves.
        .catch(() => false),
    whileProposed: (digest, signal, task) =>
      work.run(async (cancelled) => {
        const over = new AbortController();
        const stop = AbortSignal.any([cancelled, over.signal]);
        const following = (async () => {
          for await (const head of generations.follow(stop)) if (findProposal(head)?.digest !== digest) break;
        })().finally(() => over.abort());
        const [result] = await Promise.all([task(stop).finally(() => over.abort()), following]);
        return result;
      }, signal),
    activePolicy: () => approve ?? store.head.policy,
    standingPolicy: (policy) =>
      work.run(async () => {
        if (policy !== undefined) await manager.setPolicy(parsePolicy(policy));
        return { policy: store.head.policy };
      }),
  };
}
