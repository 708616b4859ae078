// Finds the Markdown files that define slash commands and skills.
import { existsSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { errorMessage } from "../../base/errors.ts";
import { tryListFolder } from "../../base/files.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { type Confines, isInside, parseDocument, readText, unusable } from "../../capabilities/files/document.ts";
import type { Prompt } from "../../capabilities/skills/skills.ts";
import type { Project } from "../project/project.ts";

/** rho searches RHO_HOME first, and then these. If two files have the same name, the first one wins. */
const PROJECT_FOLDERS = [".rho", ".agents", ".claude"];
const MAX_PROMPTS = 200;
const MAX_DESCRIPTION_CHARS = 1024;
const NAME = /^[\p{L}\p{N}][\p{L}\p{N}_.:-]{0,63}$/u;

interface PromptFile {
  name: string;
  path: string;
}

const listNames = (folder: string): string[] =>
  tryListFolder(folder)
    .flatMap(({ name }) => (name.startsWith(".") ? [] : name))
    .sort()
    .slice(0, MAX_PROMPTS + 1);

const listSkills = (folder: string): PromptFile[] =>
  listNames(folder)
    .map((name) => ({ name, path: join(folder, name, "SKILL.md") }))
    .filter(({ path }) => existsSync(path));

/** The file `git/sync.md` becomes the command `git:sync`. */
const listCommands = (folder: string, prefix = ""): PromptFile[] =>
  listNames(folder).flatMap((name) => {
    const path = join(folder, name);
    if (name.endsWith(".md")) return [{ name: prefix + name.slice(0, -".md".length), path }];
    return prefix ? [] : listCommands(path, `${name}:`);
  });

/** Quotes `description` and `argument-hint`. Other agents accept invalid YAML there, like `argument-hint: [a] [b]`. */
const quoteProse = (yaml: string): string =>
  yaml.replace(
    /^(description|argument-hint): +([^\s"'|>].*)$(?!\n +\S)/gm,
    (_, key, rest) => `${key}: ${JSON.stringify(rest)}`,
  );

async function readPrompt(name: string, path: string, shown: string, confines: Confines): Promise<Prompt> {
  if (!NAME.test(name)) throw unusable(shown, "its name is not one word", "Use letters, digits, - and _.");
  const { fields, body } = await parseDocument(readText(path, shown, confines), shown, quoteProse);
  const description = typeof fields.description === "string" ? fields.description : body.replace(/^#+|\n.*/gs, "");
  return {
    name,
    description: description.replace(/\s+/g, " ").trim().slice(0, MAX_DESCRIPTION_CHARS).toWellFormed(),
    body,
    folder: realPath(dirname(path)),
    isManual: fields["disable-model-invocation"] === true,
  };
}

/** Reads the slash commands and skills. An unusable file only adds a warning, since the agent can work without it. */
export async function discoverPrompts({
  root,
  home,
}: Project): Promise<{ commands: Prompt[]; skills: Prompt[]; warnings: string[] }> {
  const warnings: string[] = [];
  const inProject = { folder: root, hidden: [home] };
  // Links in the user's own folder may lead anywhere.
  const places = [
    { place: home, confines: { folder: "/", hidden: [] } },
    ...PROJECT_FOLDERS.map((name) => ({ place: join(root, name), confines: inProject })).filter(
      ({ place }) => place !== home,
    ),
  ];

  async function discover(kind: string, list: (folder: string) => PromptFile[]): Promise<Prompt[]> {
    const prompts = new Map<string, Prompt>();
    let count = 0;
    for (const { place, confines } of places) {
      for (const found of list(join(place, kind))) {
        const name = found.name.normalize("NFC");
        if (prompts.has(name)) continue;
        if (++count > MAX_PROMPTS) {
          warnings.push(`There are more than ${MAX_PROMPTS} ${kind}. The rest are ignored.`);
          return [...prompts.values()];
        }
        const shown = isWithin(root, found.path) ? relative(root, found.path) : found.path;
        try {
          const prompt = await readPrompt(name, found.path, shown, confines);
          if (!isInside(confines, prompt.folder)) throw unusable(shown, "its folder is a link", "Copy the folder.");
          prompts.set(name, prompt);
        } catch (error) {
          warnings.push(errorMessage(error));
        }
      }
    }
    return [...prompts.values()];
  }
  return { commands: await discover("commands", listCommands), skills: await discover("skills", listSkills), warnings };
}
