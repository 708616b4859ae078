// What a plugin's live effects owe to secrets. A reply, a program's output and a tool's result reach a plugin with
// placeholders in them, and a placeholder must not end up in a file in place of the real text.
import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { FileEffect } from "../effect.ts";
import type { Command } from "../host/effects.ts";
import type { FileRules } from "../host/file-rules.ts";
import { MAX } from "../limits.ts";
import { realPath } from "../paths.ts";
import type { Permissions } from "../permissions.ts";
import type { Payload } from "../protocol.ts";
import { requireNoPlaceholder } from "./placeholders.ts";
import { projectKeys } from "./project-keys.ts";

const REMEDY =
  "Write only text that holds no secret, or take the text from a file with node:fs, which gives it as it is.";

function readIfSmall(path: string): Uint8Array | string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats?.isFile() && stats.size <= MAX.fileBytes ? readFileSync(path) : "";
}

/** Call it before a file effect. It refuses to write a placeholder, and learns the keys of a file that is read. */
export function guardFileEffect(rules: FileRules, effect: FileEffect, payload: Payload = ""): void {
  const path = resolve(rules.disk, effect.path);
  if (effect.op === "fs.read") {
    projectKeys(rules.disk).noteRead(path);
    return;
  }
  if (effect.op === "fs.rename") {
    projectKeys(rules.disk).noteRead(path);
    requireNoPlaceholder("The new path", effect.to, REMEDY);
  }
  if (effect.op === "fs.write" || effect.op === "fs.mkdir") requireNoPlaceholder("The path", effect.path, REMEDY);
  if (effect.op !== "fs.write") return;
  const before = (): Uint8Array | string =>
    !effect.append && rules.may("read", realPath(path)) ? readIfSmall(path) : "";
  requireNoPlaceholder(`The text for ${effect.path}`, payload, REMEDY, before);
}

/** Runs a plugin's program. One that may write files is given no placeholder, and any may have printed a key. */
export async function guardProgram<T>(
  root: string,
  { write }: Permissions,
  { args, stdin = "" }: Command,
  run: () => Promise<T>,
): Promise<T> {
  if (write.length > 0) for (const part of [...args, stdin]) requireNoPlaceholder("The program's input", part, REMEDY);
  try {
    return await run();
  } finally {
    projectKeys(root).expire();
  }
}
