// Keeps a secret whose value a plugin holds out of files, storage, programs and other tools. Results, logs and
// recordings are redacted, but redacting here would silently store other data than the plugin gave, so this refuses.
import { denied } from "../../../base/errors.ts";
import { Redactor } from "../../../base/secrets/redactor.ts";
import { spellings } from "../../../base/secrets/spellings.ts";
import { toBuffer } from "../../frames.ts";
import type { Payload } from "../../protocol.ts";

export class LeakCheck {
  readonly #secrets: { name: string; forms: Buffer[]; redactor: Redactor }[];
  readonly #longestBytes: number;
  /** The end of the last payload, since a stream may cut a secret in two. */
  #tail: Buffer = Buffer.alloc(0);

  constructor(names: readonly string[], secrets: ReadonlyMap<string, string>) {
    this.#secrets = [...secrets]
      .filter(([name]) => names.includes(name))
      .map(([name, value]) => ({
        name,
        forms: [...new Set(spellings(value.trim()))].map((form) => Buffer.from(form)),
        redactor: new Redactor([[name, value]]),
      }));
    this.#longestBytes = Math.max(0, ...this.#secrets.flatMap(({ forms }) => forms.map((form) => form.length)));
  }

  #requireClean(bytes: Buffer): void {
    for (const { name, forms, redactor } of this.#secrets) {
      if (!forms.some((form) => bytes.includes(form))) continue;
      const text = bytes.toString();
      if (redactor.text(text) === text) continue; // The secret is a common word, and this is part of a longer one.
      throw denied(
        `That holds the value of the secret ${name}, which may not go into a file, storage, a program or another tool.`,
        "Leave it out. If the value is a common word that is there by chance, a person should choose a stronger one.",
      );
    }
  }

  /** Throws if an effect's request holds one of the secrets. */
  check(json: string, payload: Payload | undefined): void {
    this.#requireClean(Buffer.from(json));
    if (!payload?.length) return;
    const bytes = toBuffer(payload);
    this.#requireClean(bytes);
    const seam = Buffer.concat([this.#tail, bytes.subarray(0, this.#longestBytes)]);
    this.#requireClean(seam);
    this.#tail = Buffer.from((bytes.length > this.#longestBytes ? bytes : seam).subarray(-this.#longestBytes));
  }
}
