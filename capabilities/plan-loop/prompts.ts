import { clip } from "../../base/text.ts";

const MAX_WORDS_CHARS = 4000;

export interface Briefing {
  /** The plan's path from the project's root. */
  name: string;
  text: string | undefined;
  goal: string | undefined;
  iteration: number;
  /** What went wrong in the iteration before, or at the start. */
  problems: string[];
  lastWords: string;
}

const UNATTENDED =
  "Nobody is watching, so ask nothing: decide, and note the decision in the plan. You remember nothing of earlier " +
  "iterations, and the next will know only the files and your last message.";

function promptOf(task: string, { name, text, goal, iteration, problems, lastWords }: Briefing): string {
  return [
    `This is iteration ${iteration} of an unattended run. ${UNATTENDED}`,
    task,
    goal && `# What the user asks\n\n${goal}`,
    `# ${name}\n\n${text?.trim() || "(There is nothing in it yet.)"}`,
    lastWords && `# The last iteration's report\n\n${clip(lastWords, MAX_WORDS_CHARS)}`,
    problems.length > 0 && `# Mend this first\n\n${problems.join("\n\n")}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

export const planPrompt = (briefing: Briefing): string =>
  promptOf(
    `Study the project, and write or improve the plan in ${briefing.name}. Implement nothing: it is the only file that \
you can write, with write or edit, and the shell, plugins and MCP tools are closed.
Give each item a line of its own, like "- [TODO] Parse the header (src/parse.ts), with a test". Make each small enough \
for one sitting and say how to tell that it is done. Put them in the order of work, and keep those that are [DONE].`,
    briefing,
  );

export const buildPrompt = (briefing: Briefing, validation: string[]): string =>
  promptOf(
    `Do one item of the plan in ${briefing.name}: the one that is [CURRENT], or else the first that is [TODO] or has an \
empty checkbox. Mark it [CURRENT], implement it fully, check it, and then mark it [DONE] or tick it. Add work that you \
discover as [TODO] items, and delete none. Leave alone any uncommitted changes that are not part of the plan.
${validation.length > 0 ? `Afterwards these must pass, or the item doesn't count: ${validation.join("; ")}\n` : ""}\
End with a short report. If no item can go on without a person, write why to the file .stop.`,
    briefing,
  );
