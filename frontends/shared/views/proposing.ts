import type { Policy, ProposeResult } from "../../../app/service/proposals.ts";
import { block, bold, green, indent, lines, next, paragraphs, red, type Text, t, yellow } from "../text.ts";

export const problemsView = (problems: ProposeResult["problems"]): Text =>
  lines(
    problems.map(({ plugin, code, message, file, line }) => [
      t`${red("✗")} ${bold(file ? `${file}${line ? `:${line}` : ""}` : plugin)} ${red(code)}`,
      indent(block(message)),
    ]),
  );

export const heldView = (held: { plugin: string; why: string; reason?: string }[]): Text =>
  lines(
    held.map(
      ({ plugin, why, reason }) =>
        t`${yellow(plugin)} as it is in the folder was ${why}${reason && ` (${reason})`}. Change it, or run \`rho propose --retry\`.`,
    ),
  );

/** `waiting` names the plugins in the proposal. */
export function proposingView(result: ProposeResult, waiting: string[]): Text {
  const { proposal, problems, held, activated, notApproved = [] } = result;
  const isQuiet = !proposal && !activated && problems.length === 0;
  return paragraphs(
    problemsView(problems),
    heldView(held),
    lines(
      activated &&
        t`${green("✓")} The policy approved ${activated.plugins.join(", ")}. Generation ${activated.generation} is active.`,
      proposal && t`${green("✓")} Proposed for generation ${proposal.generation}: ${waiting.join(", ")}.`,
      notApproved.map(
        ({ plugin, reasons }) => t`${yellow("!")} The policy didn't approve ${plugin}: ${reasons.join("; ")}.`,
      ),
      isQuiet && "There is nothing new to propose.",
      problems.length > 0 && next("rho propose", "again, once that is fixed. The active plugins are unchanged."),
      proposal && next("rho approve", "shows what it does, and asks."),
      !proposal && problems.length === 0 && next("rho status", "shows what is active."),
    ),
  );
}

export const POLICY_DESCRIPTIONS: Record<Policy, string> = {
  ask: "Every change waits for a person.",
  "same-permissions":
    "A change to an active plugin is approved with no review if it adds no permission, every tool has replayed calls, and none of them is different or unknown.",
  all: "Every plugin that passes its checks is approved with no review, whatever permissions it asks for.",
};
