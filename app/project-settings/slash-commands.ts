import type { Prompt } from "../../capabilities/skills/skills.ts";
import type { ProjectSettings } from "./settings.ts";

const PLACEHOLDER = /\$ARGUMENTS\b/g;

/** A skill is a slash command too, unless a command has the same name. */
export const listSlashCommands = ({ commands, skills }: ProjectSettings): Prompt[] => [
  ...commands,
  ...skills.filter((skill) => !commands.some(({ name }) => name === skill.name)),
];

export function expandSlashCommand(settings: ProjectSettings, line: string): string | undefined {
  const [, name, rest = ""] = /^\/(\S+)(.*)$/s.exec(line.trim()) ?? [];
  const command = listSlashCommands(settings).find((one) => one.name === name?.normalize("NFC"));
  if (!command) return undefined;
  const given = rest.trim();
  const heading = settings.skills.includes(command) ? `Follow the skill "${command.name}":\n\n` : "";
  // The replacement is a function, so that `replace` doesn't expand a `$&` in the user's text.
  if (command.body.search(PLACEHOLDER) >= 0) return heading + command.body.replace(PLACEHOLDER, () => given);
  return `${heading}${command.body}\n\n${given}`.trim();
}
