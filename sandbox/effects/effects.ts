import { RhoError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { EffectError, Note, Payload } from "../protocol.ts";
import type { CommandResult, FileEffect, HeaderList, StorageEffect } from "./requests.ts";

export interface Answer {
  value?: Json;
  payload?: Payload;
}

export interface HttpRequest {
  url: string;
  method: string;
  headers: HeaderList;
  body?: Payload;
}

export interface HttpResponse {
  status: number;
  statusText: string;
  headers: HeaderList;
  body?: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export interface Command {
  program: string;
  args: string[];
  cwd?: string;
  stdin?: Payload;
}

/** Runs `wait` with the call's clock stopped. */
export type OffTheClock = <T>(wait: () => Promise<T>) => Promise<T>;

/**
 * The world that one call acts on: the live one, an example's, a replay's or a trial's. The broker has checked
 * hosts, programs and tools by the time they get here. Files are judged by whoever knows where paths really lead.
 * Each `signal` aborts when the effect is cancelled, and at the end of the call at the latest.
 */
export interface Effects {
  file(effect: FileEffect, payload?: Payload, signal?: AbortSignal, offTheClock?: OffTheClock): Promise<Answer>;
  /** One request: the broker follows redirects. */
  fetch(request: HttpRequest, signal: AbortSignal, offTheClock?: OffTheClock): Promise<HttpResponse>;
  storage(
    effect: StorageEffect,
    payload: Payload | undefined,
    signal: AbortSignal,
    offTheClock: OffTheClock,
  ): Promise<Answer>;
  exec(command: Command, signal: AbortSignal, offTheClock: OffTheClock): Promise<CommandResult>;
  tool(name: string, input: Json, signal: AbortSignal, offTheClock: OffTheClock): Promise<Json>;
  /** The placeholder for a secret. */
  secret(name: string): string;
  random(bytes: number): Uint8Array;
  note(note: Note): void;
}

/** An error that reaches the guest with Node's fields. */
export class SystemError extends Error {
  readonly fields: EffectError;

  constructor(fields: EffectError) {
    super(fields.message);
    this.fields = fields;
  }
}

export const cancelled = (): RhoError => new RhoError("cancelled", { problem: "The call was cancelled." });

export const denied = (problem: string, remedy?: string): RhoError => new RhoError("denied", { problem, remedy });

export const undeclared = (plugin: string, action: string, entry: string, key: string): RhoError =>
  denied(`Plugin "${plugin}" may not ${action}.`, `Add ${entry} to its permissions.${key} and propose it again.`);

export const tooLarge = (problem: string, remedy?: string): RhoError => new RhoError("too_large", { problem, remedy });
