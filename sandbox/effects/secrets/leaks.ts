// Keeps a secret whose value a plugin holds out of files, storage and other tools. Results, logs and
// recordings are redacted, but redacting here would silently store other data than the plugin gave, so this refuses.
import { denied } from "../../../base/errors.ts";
import { keepNewest } from "../../../base/recent.ts";
import { Redactor } from "../../../base/secrets/redactor.ts";
import { spellings } from "../../../base/secrets/spellings.ts";
import { toBuffer } from "../../frames.ts";
import type { Payload } from "../../protocol.ts";

const MAX_STREAMS = 1024;

export class LeakCheck {
  readonly #secrets: { name: string; forms: Buffer[]; redactor: Redactor }[];
  readonly #longestBytes: number;
  /** The end of each stream's last chunk, since a stream may cut a secret in two. */
  readonly #tails = new Map<string, Buffer>();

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

  /** Returns the name of a secret that these bytes hold. */
  find(bytes: Buffer): string | undefined {
    return this.#secrets.find(({ forms, redactor }) => {
      if (!forms.some((form) => bytes.includes(form))) return false;
      const text = bytes.toString();
      return redactor.text(text) !== text; // Otherwise the secret is a common word, and this is part of a longer one.
    })?.name;
  }

  /** Like `find`, but also finds a secret that began in the previous chunk for this `file`. */
  findInStream(file: string, bytes: Buffer): string | undefined {
    const seam = Buffer.concat([this.#tails.get(file) ?? Buffer.alloc(0), bytes.subarray(0, this.#longestBytes)]);
    const name = this.find(bytes) ?? this.find(seam);
    if (name) return name;
    const tail = Buffer.from((bytes.length > this.#longestBytes ? bytes : seam).subarray(-this.#longestBytes));
    keepNewest(this.#tails, file, tail, MAX_STREAMS);
    return undefined;
  }

  /** Throws if an effect's request holds one of the secrets. */
  check(json: string, { path = "", payload }: { path?: string; payload?: Payload }): void {
    const name =
      this.find(Buffer.from(json)) ?? (payload?.length ? this.findInStream(path, toBuffer(payload)) : undefined);
    if (!name) return;
    throw denied(
      `That holds the value of the secret ${name}, which may not go into a file, storage or another tool.`,
      "Leave it out. If the value is a common word that is there by chance, a person should choose a stronger one.",
    );
  }
}
