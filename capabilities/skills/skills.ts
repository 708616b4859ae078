// Lists the skills in the system prompt, and lets the agent load one with the tool `skill`.

import { glob } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import * as Type from "typebox/type";
import { extendLoop, type LoopExtension } from "../../agent/loop/extensions.ts";
import { errorMessage, invalidInput } from "../../base/errors.ts";
import { isWithin } from "../../base/paths.ts";
import { strictObject } from "../../base/schema.ts";
import type { Capability, Tool } from "../../kernel/capability.ts";
import { builtInTool } from "../built-in-tool.ts";
import { readText } from "../files/document.ts";

const MAX_FILES_LISTED = 50;

/** A skill, or a slash command. */
export interface Prompt {
  name: string;
  description: string;
  body: string;
  /** The folder of its file. Only files in there may be read with it. */
  folder: string;
  /** A skill that only a person may start, as a slash command. */
  isManual: boolean;
}

interface Folders {
  root: string;
  home: string;
}

function describeSkills(skills: Prompt[]): string | undefined {
  const offered = skills.filter(({ isManual }) => !isManual);
  if (offered.length === 0) return undefined;
  const lines = offered.map(({ name, description }) => `- ${name}: ${description}`);
  const advice = "When one fits the work, load it with the tool `skill` first, and follow it.";
  return ["# Skills", advice, ...lines].join("\n");
}

async function listFiles(folder: string): Promise<string[]> {
  const files: string[] = [];
  for await (const entry of glob(["*", "*/*", "*/*/*"], { cwd: folder, withFileTypes: true })) {
    const file = relative(folder, join(entry.parentPath, entry.name));
    if (entry.isFile() && file !== "SKILL.md" && files.push(file) >= MAX_FILES_LISTED) break;
  }
  return files.sort();
}

/** The tool `skill`. The user's own skills are under RHO_HOME, which no other tool can read. */
const skillTool = (skills: Prompt[], { root, home }: Folders): Tool<never> =>
  builtInTool({
    name: "skill",
    description: "Gives the instructions of one of the listed skills, or another file in that skill's folder.",
    parameters: strictObject({ name: Type.String(), file: Type.Optional(Type.String({ maxLength: 1000 })) }),
    async run({ name, file }) {
      const skill = skills.find((one) => one.name === name.normalize("NFC"));
      // A manual skill's body arrives only as the user's slash command. The agent may load just its other files.
      if (!skill || (skill.isManual && file === undefined)) {
        const remedy = "The system prompt lists those that there are.";
        throw invalidInput(`There is no skill named ${JSON.stringify(name)}.`, remedy);
      }
      const { folder, body } = skill;
      if (file === undefined) {
        const files = await listFiles(folder);
        if (files.length === 0) return body;
        const isInProject = isWithin(root, folder) && !isWithin(home, folder);
        const where = isInProject ? `in ${relative(root, folder)}` : "outside the project: copy a script to run it";
        return `${body}\n\n[Its files, which \`file\` gives, are ${where}]\n${files.join("\n")}`;
      }
      // Boundary: model -> disk. `readText` refuses a path that leaves the skill's folder, even through a link.
      const hidden = isWithin(join(home, "skills"), folder) ? [] : [home];
      try {
        return readText(resolve(folder, file), file, { folder, hidden });
      } catch (error) {
        throw invalidInput(errorMessage(error));
      }
    },
  });

export const skills = (found: Prompt[], folders: Folders, extensions: Set<LoopExtension>): Capability => ({
  name: "skills",
  setup(ctx) {
    if (found.length === 0) return;
    ctx.tool(skillTool(found, folders));
    extendLoop(ctx, extensions, { instructions: describeSkills(found) });
  },
});
