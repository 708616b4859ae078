// Responses, programs' output and tools' results reach a plugin with placeholders where the secrets were. These checks
// stop the plugin from writing a placeholder to a file in place of the real text.

import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { realPath } from "../../../base/paths.ts";
import { findNewPlaceholder, requireNoPlaceholder } from "../../../base/secrets/placeholders.ts";
import type { Redactor } from "../../../base/secrets/redactor.ts";
import { MAX } from "../../limits.ts";
import type { Payload } from "../../protocol.ts";
import { projectKeys } from "../../secrets/project-keys.ts";
import { type FileEffect, type FileEffectOf, isContentRead } from "./requests.ts";
import type { FileRules } from "./rules.ts";

export const PLACEHOLDER_REMEDY =
  "Write only text that holds no secret, or take the text from a file with node:fs, which gives it as it is.";

function readIfSmall(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats?.isFile() && stats.size <= MAX.fileBytes ? readFileSync(path, "utf8") : "";
}

/** No placeholder is longer than this. */
const EDGE_BYTES = 100;
const MAX_EDGES = 1000;

const copyPart = (payload: Payload, from: number, to?: number): Buffer =>
  Buffer.from(typeof payload === "string" ? payload.slice(from, to) : payload.subarray(from, to));

/** Checks one call's file effects, before they are performed. */
export class PlaceholderGuard {
  readonly #rules: FileRules;
  readonly #redactor: Redactor | undefined;
  /** The end of the last write to each path, since a stream may split a placeholder between two writes. */
  readonly #edges = new Map<string, Buffer>();

  /**
   * Gates and subscribers may log calls that contain placeholders, so for them pass `redactor`: a placeholder in the
   * content is then refused only if the write would overwrite a file that holds a secret.
   */
  constructor(rules: FileRules, redactor?: Redactor) {
    this.#rules = rules;
    this.#redactor = redactor;
  }

  /** Refuses to write a placeholder, and registers for redaction the keys in a key file that is read. */
  check(effect: FileEffect): void {
    const { root } = this.#rules;
    const path = resolve(root, effect.path);
    if (isContentRead(effect) || effect.op === "fs.rename") projectKeys(root).noteRead(path);
    if (effect.op === "fs.rename") requireNoPlaceholder("The new path", effect.to, PLACEHOLDER_REMEDY);
    if (effect.op === "fs.symlink") requireNoPlaceholder("The link's target", effect.target, PLACEHOLDER_REMEDY);
    if (effect.op === "fs.write" || effect.op === "fs.mkdir" || "target" in effect)
      requireNoPlaceholder("The path", effect.path, PLACEHOLDER_REMEDY);
    if (effect.op === "fs.write" || effect.op === "fs.writeAt") this.#checkContent(path, effect);
  }

  #checkContent(path: string, effect: FileEffectOf<"fs.write" | "fs.writeAt">): void {
    const { payload = "" } = effect;
    const subject = `The text for ${effect.path}`;
    const replaces = effect.op === "fs.write" && !effect.append;
    if (findNewPlaceholder(payload)) {
      const mayLoseText = effect.op === "fs.writeAt" || replaces;
      const before = mayLoseText && this.#rules.may("write", realPath(path)) ? readIfSmall(path) : "";
      if (this.#redactor?.text(before) !== before)
        requireNoPlaceholder(subject, payload, PLACEHOLDER_REMEDY, () => before);
    }
    if (this.#redactor) return;
    const edge = (!replaces && this.#edges.get(path)) || Buffer.alloc(0);
    const start = copyPart(payload, 0, EDGE_BYTES);
    const joined = Buffer.concat([edge, start]);
    requireNoPlaceholder(subject, joined, PLACEHOLDER_REMEDY, () => `${edge}\n${start}`);
    if (this.#edges.size >= MAX_EDGES) this.#edges.clear();
    const end = payload.length > EDGE_BYTES ? copyPart(payload, -EDGE_BYTES) : joined.subarray(-EDGE_BYTES);
    this.#edges.set(path, end);
  }
}
