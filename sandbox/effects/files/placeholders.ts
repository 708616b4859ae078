// Responses, programs' output and tools' results reach a plugin with placeholders where the secrets were. These checks
// stop the plugin from writing a placeholder to a file in place of the real text.

import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { realPath } from "../../../base/paths.ts";
import { findNewPlaceholder, requireNoPlaceholder } from "../../../base/secrets/placeholders.ts";
import type { Redactor } from "../../../base/secrets/redactor.ts";
import { MAX } from "../../limits.ts";
import { projectKeys } from "../../secrets/project-keys.ts";
import type { FileEffect } from "./requests.ts";
import type { FileRules } from "./rules.ts";

export const PLACEHOLDER_REMEDY =
  "Write only text that holds no secret, or take the text from a file with node:fs, which gives it as it is.";

function readIfSmall(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats?.isFile() && stats.size <= MAX.fileBytes ? readFileSync(path, "utf8") : "";
}

/**
 * Call this before a file effect. It refuses to write a placeholder, and registers for redaction the keys in a key file
 * that is read. Gates and subscribers may log calls that contain placeholders, so for them pass `redactor`: a
 * placeholder in the content is then refused only if the write would overwrite a file that holds a secret.
 */
export function guardFileEffect(rules: FileRules, effect: FileEffect, redactor?: Redactor): void {
  const { payload = "" } = effect;
  const path = resolve(rules.root, effect.path);
  if (effect.op === "fs.read" || effect.op === "fs.rename") projectKeys(rules.root).noteRead(path);
  if (effect.op === "fs.rename") requireNoPlaceholder("The new path", effect.to, PLACEHOLDER_REMEDY);
  if (effect.op === "fs.write" || effect.op === "fs.mkdir")
    requireNoPlaceholder("The path", effect.path, PLACEHOLDER_REMEDY);
  if (effect.op !== "fs.write" || !findNewPlaceholder(payload)) return;
  const before = !effect.append && rules.may("write", realPath(path)) ? readIfSmall(path) : "";
  if (redactor?.text(before) === before) return;
  requireNoPlaceholder(`The text for ${effect.path}`, payload, PLACEHOLDER_REMEDY, () => before);
}
