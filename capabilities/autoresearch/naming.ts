import { basename } from "node:path";
import { Minimatch } from "minimatch";
import type { Writer } from "./journal.ts";

/** Whether a command, or another call's input, names that file: by its path, by its name alone, or with a wildcard. */
function namer(words: string): (name: string) => boolean {
  const tokens = words.split(/[\s"'`;|&<>()=,:]+/).map((token) => token.replace(/^\.\//, ""));
  const names = new Set(tokens.map((token) => basename(token)));
  // A bare `*` is as likely to be a product or a pattern, and would name everything.
  const globs = tokens.filter((token) => /^[\w./-]*\*[\w./*-]*$/.test(token) && /\w/.test(token) && token.length < 200);
  const patterns = [...new Set(globs)].map((glob) => new Minimatch(glob)); // Once: each meets every file.
  return (name) =>
    names.has(basename(name)) ||
    (/[^\w./-]/.test(name) && words.includes(name)) ||
    patterns.some((pattern) => pattern.match(name));
}

export function namedBy(writers: Writer[]): (name: string) => boolean {
  const tests = writers.map((writer) =>
    "file" in writer ? (name: string) => name === writer.file : namer(writer.words),
  );
  return (name) => tests.some((test) => test(name));
}

/** What these programs run is said in another file. */
const RECIPES: [RegExp, RegExp][] = [
  [/\b(npm|pnpm|yarn|bun|npx)\b/, /^package\.json$/],
  [/\bmake\b/, /^(GNU)?makefile$/i],
  [/\bjust\b/, /^\.?justfile$/i],
  [/\bcargo\b/, /^Cargo\.toml$/],
];

/** Those of the changed files that may be a part of what judges the change. */
export function judging(changed: string[], commands: string): string[] {
  const isNamed = namer(commands);
  const isRecipe = (name: string): boolean =>
    RECIPES.some(([program, file]) => program.test(commands) && file.test(basename(name)));
  return changed.filter((name) => isNamed(name) || isRecipe(name) || /bench|(^|[/._-])(tests?|spec)[/._-]/i.test(name));
}
