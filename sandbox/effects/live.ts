import type { Json } from "../../base/json.ts";
import type { Redactor } from "../../base/secrets/redactor.ts";
import type { Note } from "../protocol.ts";
import type { FileEffect, NoteUse } from "./files/requests.ts";
import type { Bounds, FileRules } from "./files/rules.ts";
import type { EffectContext, EffectReply, Plugin } from "./handler.ts";
import type { HttpRequest, HttpResponse } from "./http/requests.ts";
import type { Setting } from "./sqlite/setting.ts";
import type { StorageEffect } from "./storage/draft.ts";

/** The files that an `actOutside` action, such as a program, may change. They are restored if the call fails. */
export interface Writes {
  folders?: string[];
  files?: string[];
  /** The work is not confined, so it can change any file. */
  anywhere?: boolean;
}

/** Asks a person whether work may go on unconfined. Gives `undefined` when nobody is there to ask. */
export type Confirm = (question: string) => Promise<boolean | undefined>;

/**
 * What live handlers need from generations/. A run is one attempt at a call: it commits completely or not at all, and
 * restarts if it conflicts with another call. Every lasting effect must therefore use one of these methods.
 */
export interface LiveRun<Granted = unknown> {
  readonly plugin: Plugin<Granted>;
  readonly bounds: Bounds;
  readonly env: NodeJS.ProcessEnv;
  /** Whether programs may run without asking a person on a machine that can't confine them. */
  readonly unconfined: boolean;
  /** False for a gate or a subscriber. */
  readonly isTool: boolean;
  /** Whether another plugin's call is waiting for this one. */
  readonly isNested: boolean;
  readonly secrets: ReadonlyMap<string, string>;
  readonly redactor: Redactor;
  /** Writes to the plugin's log. */
  note(note: Note): void;
  /** Disposes of the resource when the run ends. */
  use<T extends AsyncDisposable>(resource: T): T;
  /** Runs work that can't be undone or repeated. The run's writes go to disk first, and the run can no longer restart. */
  actOutside<T>(writes: Writes, context: EffectContext, work: (confirm: Confirm) => Promise<T>): Promise<T>;
  /** Sends a request. If an earlier run of this call has already sent it, returns the response that run got. */
  sendOnce(request: HttpRequest, context: EffectContext, send: () => Promise<HttpResponse>): Promise<HttpResponse>;
  /** Returns random bytes. If the call restarts it gets the same ones, so that it repeats the same requests. */
  randomBytes(count: number): Uint8Array;
  /** Keeps a random result, such as a signature. If an earlier run of this call had one for `label`, returns that. */
  keepRandom(label: string, result: string): string | undefined;
  /** Call this before a read. If a calling plugin could write the file, this counts the read as that caller's too. */
  beforeRead(path: string, context: EffectContext): Promise<void>;
  /** `performFile` and `performStorage` hold their changes back until the run commits. */
  performFile(rules: FileRules, effect: FileEffect, context: EffectContext): Promise<EffectReply>;
  /** Returns the overlay that holds `performFile`'s changes, and the locks that `node:sqlite` needs. */
  openDatabases(rules: FileRules): Promise<Pick<Setting, "overlay" | "useFiles" | "live">>;
  /**
   * Notes the version of a writable file that is about to be read ahead, through the path `pinned`. Returns `undefined`
   * if the file has to be read by `performFile`.
   */
  watchAhead(real: string, pinned: string): NoteUse | undefined;
  performStorage(effect: StorageEffect, context: EffectContext): Promise<EffectReply>;
  callTool(name: string, input: Json, context: EffectContext): Promise<Json>;
}
