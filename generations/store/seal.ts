import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { writeDurably } from "../../base/durable.ts";
import { RhoError } from "../../base/errors.ts";
import type { Redactor } from "../../base/secrets/redactor.ts";

const SEAL_FILE = "storage.key";

/** No JSON text starts like this. */
const PREFIX = "sealed:";
const CIPHER = "aes-256-gcm";
const KEY_BYTES = 32;
const IV_BYTES = 12;
const TAG_BYTES = 16;

// Boundary: plugin -> database. A plugin can find a secret in a file or its input, and store it. The database must not
// hold the secret, yet the plugin must get back what it stored, even after the secret has changed.
/** Encrypts the keys and values of plugins' storage that hold a secret. The encryption key is in a separate file. */
export class Seal {
  readonly #file: string;
  readonly #redactor: () => Redactor;
  #key: Buffer | undefined;

  constructor(folder: string, redactor: () => Redactor) {
    this.#file = join(folder, SEAL_FILE);
    this.#redactor = redactor;
  }

  /**
   * Returns JSON text as it is, or encrypted if it holds a secret. Call this inside a write transaction, so that only
   * one process creates the key.
   */
  close(json: string): string {
    if (this.#redactor().text(json) === json) return json;
    return this.#encrypt(json, this.#findKey() ?? this.#makeKey());
  }

  /** Makes another key, which shows nothing of `text` without this one. Call this inside a write transaction. */
  deriveKey(text: string): Buffer {
    // The prefix keeps the result apart from the IVs of `#encrypt`.
    return createHmac("sha256", this.#findKey() ?? this.#makeKey())
      .update(PREFIX + text)
      .digest();
  }

  /** The encrypted form of this text, or `undefined` if nothing was ever encrypted. */
  sealedForm(json: string): string | undefined {
    const key = this.#findKey();
    return key && this.#encrypt(json, key);
  }

  /** Reverses `close`. */
  open(stored: string): string {
    if (!stored.startsWith(PREFIX)) return stored;
    const bytes = Buffer.from(stored.slice(PREFIX.length), "base64");
    try {
      const decipher = createDecipheriv(CIPHER, this.#findKey() ?? "", bytes.subarray(0, IV_BYTES));
      decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
      return Buffer.concat([decipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]).toString();
    } catch {
      throw new RhoError("corrupt", {
        problem: `An entry of this plugin's storage is encrypted, and ${this.#file} is missing or is not its key.`,
        remedy: "Restore that file from the backup that state.db came from.",
      });
    }
  }

  /** The same text always gives the same result, so that a sealed storage key can be looked up. */
  #encrypt(json: string, key: Buffer): string {
    const iv = createHmac("sha256", key).update(json).digest().subarray(0, IV_BYTES);
    const cipher = createCipheriv(CIPHER, key, iv);
    return PREFIX + Buffer.concat([iv, cipher.update(json), cipher.final(), cipher.getAuthTag()]).toString("base64");
  }

  #findKey(): Buffer | undefined {
    if (!this.#key && existsSync(this.#file)) this.#key = readFileSync(this.#file);
    return this.#key;
  }

  #makeKey(): Buffer {
    const key = randomBytes(KEY_BYTES);
    writeDurably(this.#file, key, `${this.#file}.new`);
    return key;
  }
}
