// Guesses from the text of a command which files it is about.
import { basename } from "node:path";
import { Minimatch } from "minimatch";
import type { Writer } from "./journal.ts";

/** Returns a predicate for whether `words` mention a file: by its path, its base name, or a glob. */
function matchMentions(words: string): (name: string) => boolean {
  const tokens = words.split(/[\s"'`;|&<>()=,:]+/).map((token) => token.replace(/^\.\//, ""));
  const names = new Set(tokens.map((token) => basename(token)));
  // A bare `*` is as likely to be a multiplication or a regular expression, and would name everything.
  const globs = tokens.filter((token) => /^[\w./-]*\*[\w./*-]*$/.test(token) && /\w/.test(token) && token.length < 200);
  const patterns = [...new Set(globs)].map((glob) => new Minimatch(glob)); // Compiled once, for all files.
  return (name) =>
    names.has(basename(name)) ||
    (/[^\w./-]/.test(name) && words.includes(name)) ||
    patterns.some((pattern) => pattern.match(name));
}

/** Returns a predicate for whether any of these calls writes or mentions a file. */
export function matchWriters(writers: Writer[]): (name: string) => boolean {
  const tests = writers.map((writer) =>
    "file" in writer ? (name: string) => name === writer.file : matchMentions(writer.words),
  );
  return (name) => tests.some((test) => test(name));
}

/** Task runners, each with the file that defines its tasks. */
const RECIPES: [RegExp, RegExp][] = [
  [/\b(npm|pnpm|yarn|bun|npx)\b/, /^package\.json$/],
  [/\bmake\b/, /^(GNU)?makefile$/i],
  [/\bjust\b/, /^\.?justfile$/i],
  [/\bcargo\b/, /^Cargo\.toml$/],
];

/** Picks the changed files that may be part of the benchmark or the checks. */
export function pickBenchmarkFiles(changed: string[], commands: string): string[] {
  const isNamed = matchMentions(commands);
  const isRecipe = (name: string): boolean =>
    RECIPES.some(([program, file]) => program.test(commands) && file.test(basename(name)));
  return changed.filter((name) => isNamed(name) || isRecipe(name) || /bench|(^|[/._-])(tests?|spec)[/._-]/i.test(name));
}
