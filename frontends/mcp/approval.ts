// Asks the person behind an MCP client, through elicitation.
// Boundary: model -> approval. Only the person's answer decides, on the digest that they saw. No tool input is read.
import { offerProposal, type Reviewer } from "../../app/chat/offers.ts";
import type { Service } from "../../app/service/service.ts";
import { errorCode, type Failure, toFailure } from "../../base/errors.ts";
import type { Ask } from "../../kernel/capability.ts";
import { block, indent, lines, paragraphs, plain, type Text, t } from "../shared/text.ts";
import { summaryView } from "../shared/views/review.ts";
import type { Form, Person } from "./call-context.ts";
import { toSendable } from "./results.ts";

/** A longer summary waits for `rho approve`, because no form shows it whole and a part of it could mislead. */
const MAX_SUMMARY_CHARS = 20_000;

// Each form has a field that must be filled in, as some clients accept one that has none without showing it.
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

// Boundary: plugin -> client. Some clients render Markdown, with which a plugin could hide text. Indented text is literal.
const verbatim = (text: Text): Text => indent(text, "    ");

/** Asks the yes-or-no questions that a call can raise, such as when a crash has removed a gate. */
export const createAsk =
  (secrets: Service["secrets"], person: Person | undefined): Ask =>
  async (question, signal) => {
    const message = plain(paragraphs("rho needs your answer:", verbatim(block(toSendable(secrets, question)))));
    const answer = await person?.ask({ message, requestedSchema: YES_OR_NO }, signal);
    return answer && answer.allow === true;
  };

type OfferService = Pick<Service, "project" | "proposals" | "secrets" | "closing">;

/** Asks the person about the proposal, and carries out their decision. Returns the failure if it can't be carried out. */
export async function offerToPerson(service: OfferService, person: Person): Promise<Failure | undefined> {
  const { project, proposals, secrets, closing } = service;
  let shown: string | undefined;
  const ask: Reviewer["ask"] = async (review, withdrawn) => {
    shown = review.digest;
    const message = plain(
      paragraphs(
        "Approve this change to the project's tools?",
        verbatim(summaryView(toSendable(secrets, review))),
        lines(
          t`Digest: ${review.digest}`,
          t`\`rho review\` in ${project.root} shows the source. If you don't answer here, it waits for \`rho approve\`.`,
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
