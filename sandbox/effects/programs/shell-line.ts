// Finds the programs that a line for the shell runs, so that each can be checked against the plugin's permissions.
import { forEachChild, parse, type SyntaxNode, type Word } from "unbash";

/** The shell's own commands that start no program. */
const BUILT_IN = new Set(
  `: [ break cd continue echo exit export false getopts local printf pwd read readonly return set shift test true type
  ulimit umask unset wait`.split(/\s+/),
);
/** These run the rest of their line as a command. */
const PREFIXES = ["command", "exec"];
/** These run text that no parser can see. */
const INDIRECT = [".", "alias", "builtin", "eval", "source", "trap"];

/** The parser may read the line again for each substitution in it, and the host does nothing else meanwhile. */
const MAX_READ_CHARS = 300_000;

export interface ShellLine {
  programs: string[];
  /** Why the line may run further programs, if it may. It completes "The line ...". */
  doubt?: string;
}

const isLiteral = ({ parts = [] }: Pick<Word, "parts">): boolean =>
  parts.every((part) => (part.type === "DoubleQuoted" ? isLiteral(part) : /^(Literal|SingleQuoted)$/.test(part.type)));

/** Returns the word that names the program, which in `exec git log` is the second. */
function findProgramWord(words: Word[]): Word | undefined {
  const index = words.findIndex((word) => !isLiteral(word) || !PREFIXES.includes(word.value));
  // `command -v git` only looks the program up.
  return index > 0 && /^-[vV]$/.test(words[index]?.value ?? "") ? undefined : words[index];
}

// Boundary: plugin -> host. This keeps the review true to what the plugin means to run. It is not what confines it.
export function readShellLine(line: string): ShellLine {
  const substitutions = line.match(/[$<>][({[]|`/g)?.length ?? 0;
  if (substitutions * line.length > MAX_READ_CHARS) return { programs: [], doubt: "is too intricate to check" };
  const [names, functions] = [new Set<string>(), new Set<string>()];
  let doubt: string | undefined;
  const visit = (node: SyntaxNode): void => {
    if (node.type === "Script" && node.errors?.length) doubt ??= `has an error (${node.errors[0]?.message})`;
    if (node.type === "Function") functions.add(node.name.value);
    if (node.type === "Command" && node.name) {
      const word = findProgramWord([node.name, ...node.suffix.filter((one) => one.type === "Word")]);
      if (word && !isLiteral(word)) doubt ??= `works out the program's name, ${word.text.slice(0, 80)}, as it runs`;
      else if (word && INDIRECT.includes(word.value)) doubt ??= `uses \`${word.value}\``;
      else if (word && !BUILT_IN.has(word.value)) names.add(word.value);
    }
    forEachChild(node, visit);
  };
  try {
    visit(parse(line));
  } catch {
    doubt ??= "is nested too deeply";
  }
  return { programs: [...names.difference(functions)], doubt };
}
