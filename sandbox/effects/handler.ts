// What every kind of effect shares: the shape of a handler, and the errors that it may throw.
import { denied, errorMessage, RhoError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Limits } from "../limits.ts";
import type { FileIndex } from "../modules/stored-files.ts";
import type { WorkerSite } from "../pool/companions.ts";
import type { EffectError, Payload } from "../protocol.ts";
import type { TempFolder } from "./files/temp-folder.ts";

/** Runs `wait` without counting its duration against the call's time limit. */
export type OffTheClock = <T>(wait: () => Promise<T>) => Promise<T>;

/** Reads the files of the running build. */
export interface BuildContent {
  bundle?(): { files?: FileIndex };
  readChunk?(hash: string): Uint8Array | undefined;
}

export interface EffectContext {
  /** Aborts when the effect is cancelled, and at the end of the call at the latest. */
  signal: AbortSignal;
  offTheClock: OffTheClock;
  /** The call's `os.tmpdir()`. */
  temp: TempFolder;
  worker: WorkerSite;
  build: BuildContent;
}

export interface EffectReply {
  value?: Json;
  payload?: Payload;
}

export type Handler<Request, Response = EffectReply> = (request: Request, context: EffectContext) => Promise<Response>;

/** The plugin that makes the call. `Granted` is the part of its permissions that one kind of effect needs. */
export interface Plugin<Granted = unknown> {
  name: string;
  permissions: Granted;
  limits: Limits;
  tools?: { name: string }[];
}

/** An error that reaches the guest with the fields of Node's system errors, such as `code` and `syscall`. */
export class SystemError extends Error {
  readonly fields: EffectError;

  constructor(fields: EffectError) {
    super(fields.message);
    this.fields = fields;
  }
}

export const toEffectError = (error: unknown): EffectError =>
  error instanceof SystemError
    ? error.fields
    : { code: error instanceof RhoError ? error.code : "EIO", message: errorMessage(error) };

export const undeclared = (plugin: string, action: string, entry: string, key: string): RhoError =>
  denied(`Plugin "${plugin}" may not ${action}.`, `Add ${entry} to its permissions.${key} and propose it again.`);
