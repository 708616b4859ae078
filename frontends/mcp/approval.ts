// Asks the user of an MCP client, with a form that the client shows (MCP's "elicitation").
// Boundary: model -> approval. No tool input is read, so the model can't approve: only the user's answer counts.
import { offerProposal, type Reviewer } from "../../app/chat/offers.ts";
import type { Service } from "../../app/service/service.ts";
import { errorCode, type Failure, toFailure } from "../../base/errors.ts";
import { listSome } from "../../base/text.ts";
import type { Ask } from "../../kernel/capability.ts";
import { block, indent, lines, paragraphs, plain, type Text, t } from "../shared/text.ts";
import { summaryView } from "../shared/views/summary.ts";
import type { Form, Person } from "./call-context.ts";
import { toSendable } from "./results.ts";

/** A longer review is left for `rho approve`: a client would cut it off, and half a review could mislead. */
const MAX_SUMMARY_CHARS = 20_000;
/** A client may not wrap a code block, and what is off its edge would go unread. */
const FORM_COLUMNS = 76;

// Both forms have a required field, because some clients accept a form with none without ever showing it.
const APPROVAL: Form["requestedSchema"] = {
  type: "object",
  properties: {
    approve: { type: "boolean", title: "Approve", description: "Let this code run, with these permissions" },
    reason: { type: "string", title: "Or reject it, because", description: "The agent reads this", maxLength: 8192 },
  },
  required: ["approve"],
};
const YES_OR_NO: Form["requestedSchema"] = {
  type: "object",
  properties: { allow: { type: "boolean", title: "Allow" } },
  required: ["allow"],
};

// Boundary: plugin -> client. A plugin could hide text with Markdown, so its text is indented into a code block.
const verbatim = (text: Text): Text => indent(text, "    ");

/** Asks the yes-or-no questions that a call can raise, such as whether to run it although its gate has crashed. */
export const createAsk =
  (secrets: Service["secrets"], person: Person | undefined): Ask =>
  async (question, signal) => {
    const message = plain(paragraphs("rho needs your answer:", verbatim(block(toSendable(secrets, question)))));
    const answer = await person?.ask({ message, requestedSchema: YES_OR_NO }, signal);
    return answer && answer.allow === true;
  };

type OfferService = Pick<Service, "project" | "proposals" | "secrets" | "closing">;

/** Asks the person about the proposal, and applies their decision. Returns a failure if it can't be applied. */
export async function offerToPerson(service: OfferService, person: Person): Promise<Failure | undefined> {
  const { project, proposals, secrets, closing } = service;
  let shown: string | undefined;
  const ask: Reviewer["ask"] = async (review, withdrawn) => {
    shown = review.digest;
    const message = plain(
      paragraphs(
        "Approve this change to the project's tools?",
        verbatim(summaryView(toSendable(secrets, review), { width: FORM_COLUMNS })),
        lines(
          t`Digest: ${review.digest}`,
          t`Your answer covers ${listSome(review.summary.map(({ plugin }) => plugin))}.`,
          t`In ${project.root}, \`rho review NAME --source\` shows more, and \`--only NAME\` approves or rejects one plugin.`,
          t`If you don't answer here, it waits for \`rho approve\`.`,
        ),
      ),
    );
    if (message.length > MAX_SUMMARY_CHARS) return undefined;
    const answer = await person.ask({ message, requestedSchema: APPROVAL }, withdrawn);
    const approve = answer?.approve === true;
    const reason = typeof answer?.reason === "string" ? answer.reason.trim() : "";
    return approve || reason ? { approve, reason } : undefined;
  };
  try {
    if (await offerProposal(proposals, { place: "an MCP client", ask }, closing)) return undefined;
    if ((await proposals.review()).digest === shown) return undefined;
    return { code: "stale", message: "The proposal changed while they were being asked." };
  } catch (error) {
    return errorCode(error) === "no_proposal" ? undefined : toFailure(error, "internal");
  }
}
