import type { App } from "../../../app/app.ts";
import { errorCode, toFailure } from "../../../base/errors.ts";
import { dim, lines, next, t } from "../text.ts";
import { failureView } from "../views/failure.ts";
import { reviewView } from "../views/review.ts";
import type { Terminal } from "./terminal.ts";

/** Puts each proposal before the person, once. A question is withdrawn as soon as its proposal changes. */
export class Offers {
  readonly #app: App;
  readonly #terminal: Terminal;
  #offered: string | undefined;

  constructor(app: App, terminal: Terminal) {
    this.#app = app;
    this.#terminal = terminal;
  }

  /** Offers the proposal, if one waits that hasn't been. Never rejects. */
  async current(signal: AbortSignal): Promise<void> {
    try {
      const { proposal } = await this.#app.rho.status();
      if (proposal && proposal.digest !== this.#offered && !signal.aborted) await this.#offer(signal);
    } catch (error) {
      if (errorCode(error) !== "no_proposal") this.#terminal.warn(failureView(toFailure(error, "internal")));
    }
  }

  /** Offers each one, until `signal` aborts. */
  async each(signal: AbortSignal): Promise<void> {
    for await (const _ of this.#app.upkeep.follow(signal)) await this.current(signal);
  }

  async #offer(signal: AbortSignal): Promise<void> {
    const terminal = this.#terminal;
    const { rho, upkeep } = this.#app;
    const review = await rho.review();
    const { digest } = review;
    this.#offered = digest;
    const preface = t`\n${reviewView(review)}`;
    if (!terminal.interactive)
      return terminal.print(lines(preface, next(`rho approve --digest ${digest}`, "or `rho reject`.")));

    await upkeep.whileProposed(digest, signal, async (stands) => {
      const question = "Approve? [y]es, [n]o, or Enter to decide later: ";
      const answer = (await terminal.question(question, { preface, signal: stands }))?.trim();
      if (answer === undefined) return;
      if (/^y(es)?$/i.test(answer)) await rho.approve({ digest });
      else if (!/^no?$/i.test(answer)) terminal.print(dim("It waits. `rho approve` shows it again."));
      else {
        const reason = await terminal.question("Why? Its author reads this: ", { signal: stands });
        if (reason !== undefined) await rho.reject({ digest, reason: reason.trim() || undefined });
      }
    });
  }
}
