import type { Json } from "../../base/json.ts";
import type { Redactor } from "../../base/secrets/redactor.ts";
import type { FileEffect } from "./files/requests.ts";
import type { Bounds, FileRules } from "./files/rules.ts";
import type { EffectContext, EffectReply, Plugin } from "./handler.ts";
import type { HttpRequest, HttpResponse } from "./http/requests.ts";
import type { StorageEffect } from "./storage/draft.ts";

/** Which files some work may change. They are put back if the call fails. */
export interface Writes {
  folders?: string[];
  /** It is not confined, so it can change any file. */
  anywhere?: boolean;
}

/** Asks a person whether work may go on unconfined. Gives `undefined` when nobody is there to ask. */
export type Confirm = (question: string) => Promise<boolean | undefined>;

/**
 * What live handlers need from the layer above, for one run of an approved build. A run is all or nothing, and may be
 * started again if it loses a race with another call. So whatever has a lasting effect goes through one of these methods.
 */
export interface LiveRun<Granted = unknown> {
  readonly plugin: Plugin<Granted>;
  readonly bounds: Bounds;
  readonly env: NodeJS.ProcessEnv;
  /** Where programs can't be confined, they run without a question. */
  readonly unconfined: boolean;
  /** False for a gate or a subscriber. */
  readonly isTool: boolean;
  readonly secrets: ReadonlyMap<string, string>;
  readonly redactor: Redactor;
  /** Disposes of the resource when the run ends. */
  use<T extends AsyncDisposable>(resource: T): T;
  /** Does work that can't be undone or done twice. It finds the run's writes on the disk, and the run won't start again. */
  actOutside<T>(writes: Writes, context: EffectContext, work: (confirm: Confirm) => Promise<T>): Promise<T>;
  /** Sends a request, unless an earlier run of this call has. It then gives the response which that run got. */
  sendOnce(request: HttpRequest, context: EffectContext, send: () => Promise<HttpResponse>): Promise<HttpResponse>;
  /** A run that starts again gets the same bytes. */
  randomBytes(count: number): Uint8Array;
  /** Lets the plugin that called this one take its turn on a file, before this one reads it. */
  beforeRead(path: string, context: EffectContext): Promise<void>;
  /** These two hold their changes until the run commits. */
  performFile(rules: FileRules, effect: FileEffect, context: EffectContext): Promise<EffectReply>;
  performStorage(effect: StorageEffect, context: EffectContext): Promise<EffectReply>;
  callTool(name: string, input: Json, context: EffectContext): Promise<Json>;
}
