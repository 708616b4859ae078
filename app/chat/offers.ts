// Asks a person about the waiting proposal, and carries out their decision.

import { errorCode } from "../../base/errors.ts";
import type { Listeners } from "../service/events.ts";
import type { Review } from "../service/proposals.ts";
import type { Service } from "../service/service.ts";

export interface Decision {
  approve: boolean;
  /** Decides only these plugins' changes, and leaves the rest waiting. */
  only?: string[];
  /** Set if the person was shown a newer review of the same proposal: that review's `troubles`. */
  troubles?: Review["troubles"];
  /** The reason for a rejection, which the proposal's author reads. */
  reason?: string;
}

/** A front end's way of asking a person about a proposal. */
export interface Reviewer {
  /** Where the person was asked, such as "an MCP client". `rho generations` shows it. */
  place?: string;
  /** Resolves to `undefined` if the person puts the decision off. Must also do so as soon as `withdrawn` aborts. */
  ask(review: Review, withdrawn: AbortSignal): Promise<Decision | undefined>;
}

/**
 * Resolves to whether the person decided. Rejects with `no_proposal` if none waits.
 * Boundary: person -> approval. The decision names the digest that was shown, so it can't apply to a later proposal.
 * An approval also names what the replay had found, and fails as `stale` if newer calls have made that worse.
 */
export async function offerProposal(
  proposals: Pick<Service["proposals"], "review" | "whileProposed" | "approve" | "reject">,
  reviewer: Reviewer,
  signal: AbortSignal,
): Promise<boolean> {
  const review = await proposals.review();
  const { digest } = review;
  const decision = await proposals.whileProposed(digest, signal, (withdrawn) => reviewer.ask(review, withdrawn));
  if (!decision) return false;
  const { only, troubles = review.troubles } = decision;
  if (decision.approve) await proposals.approve({ digest, only, troubles, place: reviewer.place });
  else await proposals.reject({ digest, only, reason: decision.reason?.trim() || undefined });
  return true;
}

type OfferService = Pick<Service, "proposals" | "generations">;

/** Asks about each proposal once. If approving or rejecting fails, it reports the error and asks again. */
export class Offers {
  readonly #service: OfferService;
  readonly #reviewer: Reviewer;
  readonly #onError: (error: unknown) => void;
  /** The digest that the person is being asked about, or has left for later. */
  #offered: string | undefined;

  constructor(service: OfferService, reviewer: Reviewer, onError: (error: unknown) => void) {
    this.#service = service;
    this.#reviewer = reviewer;
    this.#onError = onError;
  }

  /** Offers the proposal that waits now, unless it has been offered. */
  async offerCurrent(signal: AbortSignal): Promise<void> {
    const { proposals, generations } = this.#service;
    const digest = generations.status().proposal?.digest;
    if (digest !== this.#offered) this.#offered = undefined;
    if (!digest || this.#offered || signal.aborted) return;
    let isSettled = false;
    const ask: Reviewer["ask"] = async (review, withdrawn) => {
      this.#offered = review.digest;
      const decision = await this.#reviewer.ask(review, withdrawn);
      isSettled = decision !== undefined || (withdrawn.aborted && !signal.aborted);
      return decision;
    };
    await offerProposal(proposals, { place: this.#reviewer.place, ask }, signal).catch((error) => {
      if (errorCode(error) !== "no_proposal") this.#onError(error);
    });
    if (!isSettled) return;
    // Any proposal that still waits is a new one, or one whose approval or rejection failed, so ask about it.
    this.#offered = undefined;
    await this.offerCurrent(signal);
  }

  /** Offers each proposal as it comes, until `signal` aborts. */
  async offerEach(signal: AbortSignal): Promise<void> {
    try {
      for await (const _ of this.#service.generations.follow(signal)) await this.offerCurrent(signal);
    } catch (error) {
      this.#onError(error);
    }
  }

  /** Until it is disposed, offers each proposal for as long as the agent is in `plugin_wait`. */
  offerDuringWaits(events: Listeners, signal: AbortSignal): AsyncDisposable {
    const stack = new AsyncDisposableStack();
    const waits = new Map<number, AbortController>();
    stack.use(events.on("tool.end", ({ call }) => waits.get(call)?.abort()));
    stack.use(
      events.on("tool.start", ({ call, tool }) => {
        if (tool !== "plugin_wait" || stack.disposed) return;
        const wait = new AbortController();
        waits.set(call, wait);
        const offering = this.offerEach(AbortSignal.any([signal, wait.signal]));
        stack.defer(() => offering);
        stack.defer(() => wait.abort());
      }),
    );
    return stack;
  }
}
