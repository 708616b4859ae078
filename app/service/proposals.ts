import { getStatus, type Status } from "../../generations/active/status.ts";
import { type Policy, parsePolicy } from "../../generations/lifecycle/policy.ts";
import { findProposal } from "../../generations/lifecycle/state.ts";
import type { ProposeOptions, ProposeResult } from "../../generations/propose/propose.ts";
import type { Review } from "../../generations/review/review.ts";
import type { Parts } from "../wiring/parts.ts";
import type { Work } from "./work.ts";

export type { ReplayReport } from "../../generations/replay/report.ts";
export type { Change } from "../../generations/review/review.ts";
export type { Policy, ProposeOptions, ProposeResult, Review };

export interface ProposalService {
  /** Problems in a plugin are returned, not thrown. */
  propose(options?: ProposeOptions): Promise<ProposeResult>;
  /** Proposes each save in the plugins folder, until rho closes. */
  watch(): Promise<void>;
  review(): Promise<Review>;
  /** Approves for a person. `place` says where they were asked, such as "an MCP client", for `rho generations`. */
  approve(choice: { digest: string; only?: string[]; place?: string }): Promise<Status>;
  reject(choice: { digest?: string; reason?: string }): Promise<Status>;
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
    review: () => work.run((signal) => proposals.review({ signal })),
    approve: (choice) => work.run(() => manager.approve(choice).then(status)),
    reject: (choice) => work.run(() => manager.reject(choice).then(status)),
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
