import { type Decision, Offers, type Reviewer } from "../../../app/chat/offers.ts";
import type { Service } from "../../../app/service/service.ts";
import { toFailure } from "../../../base/errors.ts";
import { dim, lines, next, t } from "../text.ts";
import { failureView } from "../views/failure.ts";
import { reviewView } from "../views/review.ts";
import type { Terminal } from "./terminal.ts";

/** Prints each proposal's review, and asks about it on a line. With no person there, it says how to decide. */
export function offerOnTerminal(service: Pick<Service, "proposals" | "generations">, terminal: Terminal): Offers {
  const ask: Reviewer["ask"] = async (review, signal): Promise<Decision | undefined> => {
    const preface = t`\n${reviewView(review)}`;
    if (!terminal.interactive)
      terminal.print(lines(preface, next(`rho approve --digest ${review.digest}`, "or `rho reject`.")));
    const question = "Approve? [y]es, [n]o, or Enter to decide later: ";
    const answer = (await terminal.question(question, { preface, signal }))?.trim();
    if (answer === undefined) return undefined;
    if (/^y(es)?$/i.test(answer)) return { approve: true };
    if (!/^no?$/i.test(answer)) return void terminal.print(dim("It waits. `rho approve` shows it again."));
    const reason = await terminal.question("Why? Its author reads this: ", { signal });
    return reason === undefined ? undefined : { approve: false, reason };
  };
  return new Offers(service, { ask }, (error) => terminal.warn(failureView(toFailure(error, "internal"))));
}
