import { clip } from "../../base/text.ts";

const MAX_REPORT_CHARS = 4000;

export interface PromptContext {
  /** The plan's path from the project's root. */
  name: string;
  text: string | undefined;
  goal: string | undefined;
  iteration: number;
  /** What went wrong in the iteration before, or at the start. */
  problems: string[];
  lastMessage: string;
}

const UNATTENDED =
  "Nobody is watching, so ask nothing: decide, and note the decision in the plan. You remember nothing of earlier " +
  "iterations, and the next will know only the files and your last message.";

function composePrompt(task: string, { name, text, goal, iteration, problems, lastMessage }: PromptContext): string {
  return [
    `This is iteration ${iteration} of an unattended run. ${UNATTENDED}`,
    task,
    goal && `# What the user asks\n\n${goal}`,
    `# ${name}\n\n${text?.trim() || "(There is nothing in it yet.)"}`,
    lastMessage && `# The last iteration's report\n\n${clip(lastMessage, MAX_REPORT_CHARS)}`,
    problems.length > 0 && `# Fix this first\n\n${problems.join("\n\n")}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

export const planPrompt = (context: PromptContext): string =>
  composePrompt(
    `Study the project, and write or improve the plan in ${context.name}. Implement nothing: it is the only file that \
you can write, with write or edit, and the shell, plugins and MCP tools are closed.
Give each item a line of its own, like "- [TODO] Parse the header (src/parse.ts), with a test". Make each small enough \
for one sitting and say how to tell that it is done. Put them in the order of work, and keep those that are [DONE].`,
    context,
  );

export const buildPrompt = (context: PromptContext, validation: string[]): string =>
  composePrompt(
    `Do one item of the plan in ${context.name}: the one that is [CURRENT], or else the first that is [TODO] or has an \
empty checkbox. Mark it [CURRENT], implement it fully, check it, and then mark it [DONE] or tick it. Add work that you \
discover as [TODO] items, and delete none. Leave alone any uncommitted changes that are not part of the plan.
${validation.length > 0 ? `Afterwards these must pass, or the item doesn't count: ${validation.join("; ")}\n` : ""}\
End with a short report. If no item can go on without a person, write why to the file .stop.`,
    context,
  );
