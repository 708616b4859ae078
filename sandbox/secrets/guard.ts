// Secret checks for a plugin's live effects. A response, a program's output and a tool's result reach a plugin with
// placeholders in them, and a placeholder must not end up in a file in place of the real text.

import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { realPath } from "../../base/paths.ts";
import { findNewPlaceholder, requireNoPlaceholder } from "../../base/secrets/placeholders.ts";
import { Redactor } from "../../base/secrets/redactor.ts";
import { isWordLike } from "../../base/secrets/spellings.ts";
import type { FileEffect } from "../effects/files/requests.ts";
import type { FileRules } from "../effects/files/rules.ts";
import type { Command, CommandResult } from "../effects/programs/command.ts";
import { MAX } from "../limits.ts";
import { projectKeys } from "./project-keys.ts";

const REMEDY =
  "Write only text that holds no secret, or take the text from a file with node:fs, which gives it as it is.";

function readIfSmall(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats?.isFile() && stats.size <= MAX.fileBytes ? readFileSync(path, "utf8") : "";
}

/**
 * Call this before a file effect. It refuses to write a placeholder, and learns the keys in a file that is read. Gates
 * and subscribers see calls with placeholders in them, and may log those. For them, pass `redactor`: the write is then
 * refused only if it would replace a file that holds a secret.
 */
export function guardFileEffect(rules: FileRules, effect: FileEffect, redactor?: Redactor): void {
  const { payload = "" } = effect;
  const path = resolve(rules.root, effect.path);
  if (effect.op === "fs.read" || effect.op === "fs.rename") projectKeys(rules.root).noteRead(path);
  if (effect.op === "fs.rename") requireNoPlaceholder("The new path", effect.to, REMEDY);
  if (effect.op === "fs.write" || effect.op === "fs.mkdir") requireNoPlaceholder("The path", effect.path, REMEDY);
  if (effect.op !== "fs.write" || !findNewPlaceholder(payload)) return;
  const before = !effect.append && rules.may("write", realPath(path)) ? readIfSmall(path) : "";
  if (redactor?.text(before) === before) return;
  requireNoPlaceholder(`The text for ${effect.path}`, payload, REMEDY, () => before);
}

/**
 * Runs a plugin's program and redacts its output. A program that may write files is given no placeholder. Word-like
 * secrets are not redacted: a program is never given a secret, so it prints such a word only by chance.
 */
export async function guardProgram(
  { root, secrets }: { root: string; secrets: ReadonlyMap<string, string> },
  { write }: { write: string[] },
  { args, stdin = "" }: Command,
  run: () => Promise<CommandResult>,
): Promise<CommandResult> {
  if (write.length > 0) for (const part of [...args, stdin]) requireNoPlaceholder("The program's input", part, REMEDY);
  try {
    return new Redactor([...secrets].filter(([, value]) => !isWordLike(value))).json(await run());
  } finally {
    projectKeys(root).expire();
  }
}
