import { randomUUID } from "node:crypto";
import { chmodSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Credential, CredentialStore } from "../../agent/models/credentials.ts";
import { writeDurably } from "../../base/durable.ts";
import { errorCode, RhoError } from "../../base/errors.ts";
import { orUndefined, tryParseJson } from "../../base/fallback.ts";
import { isObject } from "../../base/json.ts";
import { toStateError } from "../../base/sqlite/database.ts";
import { Locks } from "../../base/sqlite/locks.ts";

const CREDENTIALS_FILE = "credentials.json";
const FORMAT = 1;
/** Long enough for another process, which holds the lock meanwhile, to refresh an OAuth token. */
const LOCK_WAIT_MS = 30_000;

interface Contents {
  format: number;
  /** A random id that identifies this installation to OpenAI. */
  deviceId?: string;
  credentials: Record<string, Credential>;
}

const isText = (value: unknown): boolean => typeof value === "string" && value !== "";

export const isCredential = (value: unknown): value is Credential =>
  isObject(value) &&
  (value.type === "api_key"
    ? isText(value.key)
    : value.type === "oauth" &&
      [value.access, value.refresh, value.clientId].every(isText) &&
      typeof value.expires === "number");

/** Stores model keys and sign-ins in one JSON file in RHO_HOME, which only the user can read. */
export class CredentialFile implements CredentialStore {
  readonly #home: string;
  readonly #file: string;
  readonly #locks: Locks;

  constructor(home: string) {
    this.#home = home;
    this.#file = join(home, CREDENTIALS_FILE);
    this.#locks = new Locks(join(home, "locks"));
  }

  #readFile(): Contents {
    let text: string;
    try {
      text = new TextDecoder().decode(readFileSync(this.#file));
    } catch (error) {
      if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return { format: FORMAT, credentials: {} };
      throw new RhoError("io_error", {
        problem: `${this.#file} can't be read (${errorCode(error)}).`,
        remedy: "Check its permissions.",
      });
    }
    // Makes the file private again, as a copy may have left it readable. This can fail, as on a read-only mount.
    orUndefined(() => statSync(this.#file).mode & 0o077 && chmodSync(this.#file, 0o600));
    const untrusted = tryParseJson(text); // `JSON.parse`'s error could quote a key from the file.
    const { format, credentials } = isObject(untrusted) ? untrusted : ({} as Record<string, unknown>);
    if (typeof format === "number" && format > FORMAT) {
      throw new RhoError("newer_format", {
        problem: `${this.#file} was written by a newer rho.`,
        remedy: "Upgrade rho. The file was left as it is.",
      });
    }
    if (format === FORMAT && isObject(credentials) && Object.values(credentials).every(isCredential)) {
      return untrusted as Contents;
    }
    throw new RhoError("corrupt", {
      problem: `${this.#file} can't be read as rho's keys and sign-ins.`,
      remedy: "Delete it, and run `rho login` again.",
    });
  }

  async #change(change: (contents: Contents) => Promise<void>): Promise<void> {
    const deadline = AbortSignal.timeout(LOCK_WAIT_MS);
    using _lock = await this.#locks.take(CREDENTIALS_FILE, deadline).catch((error) => {
      if (!deadline.aborted) throw error;
      const remedy = "Try again. If it lasts, look for a rho process that was suspended.";
      throw new RhoError("busy", { problem: `Another process is holding ${this.#file}.`, remedy });
    });
    const contents = this.#readFile();
    const before = JSON.stringify(contents);
    await change(contents);
    if (JSON.stringify(contents) === before) return;
    try {
      mkdirSync(this.#home, { recursive: true, mode: 0o700 });
      writeDurably(this.#file, `${JSON.stringify(contents, null, 2)}\n`, `${this.#file}.new`);
    } catch (error) {
      throw toStateError(error, this.#file);
    }
  }

  async read(): Promise<Record<string, Credential>> {
    return this.#readFile().credentials;
  }

  update(name: string, change: Parameters<CredentialStore["update"]>[1]): Promise<void> {
    return this.#change(async ({ credentials }) => {
      const next = await change(Object.hasOwn(credentials, name) ? credentials[name] : undefined);
      if (next) credentials[name] = next;
      else delete credentials[name];
    });
  }

  async deviceId(): Promise<string> {
    let id = "";
    await this.#change(async (contents) => {
      contents.deviceId ??= randomUUID();
      id = contents.deviceId;
    });
    return id;
  }
}
