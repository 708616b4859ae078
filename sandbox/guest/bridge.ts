import { formatBytes, MB } from "../../base/bytes.ts";
import type { Json } from "../../base/json.ts";
import type { Effect } from "../effects/kinds.ts";
import { MAX } from "../limits.ts";
import { type EffectError, Kind, type LogLevel, type Note, type Payload, type Reply } from "../protocol.ts";

// The guest's only channel to the worker. Nothing here is a defence: the plugin can tamper with this code, so the
// worker and the host process check everything again. The libraries in lib/ share this one instance of the module.

/** Sends a frame. Returns [json, payload] for a blocking effect, and `false` if the frame is too large. */
export type Send = (kind: number, id: number, json: string, payload?: Payload) => [string, Payload?] | boolean;

export interface EffectReply<T> {
  value: T;
  payload?: Payload;
}

const { parse, stringify } = JSON;
const pending = new Map<number, (json: string, payload?: Payload) => void>();
const expectedErrors = new WeakSet<object>();
/** Each function resolves once a write stream's data has reached the host. A call awaits them all before it ends. */
export const flushes: Set<() => Promise<void>> = new Set();
/**
 * Each function runs once, when the call ends in any way, to close what must not be found open by the next call. The
 * ticks and promises that it starts still run, but its timers and effects never finish.
 */
export const cleanups: Set<() => void> = new Set();
/** Each function runs whenever a call has succeeded, and may throw to fail it after all. */
export const callChecks: Set<() => void> = new Set();
export const hooks: {
  /** `node:sqlite` sets this while a database is open, to hand over its writes before another effect could miss them. */
  beforeEffect?(json: string): void;
  /** `node:fs` sets this once the call is bound to fail. It returns the cause, to report in place of what was thrown. */
  replaceFailure?(): Error;
} = {};
/** Each function runs before an effect that is not `node:fs`'s and at its reply, since it may have changed a file. */
export const onOtherEffect: Set<() => void> = new Set();
let send: Send;
let limitBytes = 0;
let root = "/";
let lastId = 0;

export function connect(toWorker: Send, cwd: string, memoryMb: number): void {
  send = toWorker;
  limitBytes = memoryMb * MB;
  root = cwd;
}

/** Gives the next call a fresh isolate. Use it if this call leaves state that would break the next, such as a socket. */
export const retireIsolate = (): void => void send(Kind.retire, 0, "");

/** What `whenCalled` has put off. It is undefined once the first call has begun. */
let postponed: (() => void)[] | undefined = [];

export const hasBeenCalled = (): boolean => postponed === undefined;

/** Runs `work` now, or, while the plugin is loading and can have no effects, at the start of its first call. */
export function whenCalled(work: () => void): void {
  if (postponed) postponed.push(work);
  else work();
}

export function runPostponed(): void {
  if (!postponed) return;
  const works = postponed;
  postponed = undefined;
  for (const work of works) work();
}

export const memoryLimitBytes = (): number => limitBytes;

/** Sentences to add to the error if the call fails, for a cause that a library's own message would hide. */
export const advice: Set<string> = new Set();
/** The secrets for which this call has taken a placeholder. */
export const placeholdersTaken: Set<string> = new Set();

/** Why each of these paths was hidden from a package. The reason is added to an error that names the path. */
export const hiddenPaths: Map<string, string> = new Map();

export function forgetAdvice(): void {
  hiddenPaths.clear();
  advice.clear();
  placeholdersTaken.clear();
}

export function addAdvice(sentence: string): void {
  if (advice.size < 3) advice.add(sentence);
  cleanups.add(forgetAdvice);
}

export function notePlaceholder(name: string): void {
  placeholdersTaken.add(name);
  cleanups.add(forgetAdvice);
}

/** The project's root. */
export const cwd = (): string => root;

/** Marks an error as not the plugin's bug, such as a failed effect. Uncaught, it fails the call but is no crash. */
export function markExpected<T>(error: T): T {
  if (typeof error === "object" && error !== null) expectedErrors.add(error);
  return error;
}

export const isExpected = (error: unknown): boolean =>
  typeof error === "object" && !!error && expectedErrors.has(error);

/** Replaces an error's message, and also the copy at the top of its stack, which is what `console.log` prints. */
export function replaceMessage(error: Error, message: string): Error {
  const before = String(error);
  Object.defineProperty(error, "message", { value: message, writable: true, configurable: true });
  if (typeof error.stack === "string") error.stack = error.stack.replace(before, () => String(error));
  return error;
}

/** Fills in `site`, which was created when the effect was requested, so that its stack leads to the plugin's line. */
function toEffectError(site: Error, { message, ...fields }: EffectError): Error {
  return markExpected(Object.assign(replaceMessage(site, message), fields));
}

const tooLarge = (): Error =>
  toEffectError(new Error(), {
    code: "too_large",
    message: `A plugin may hand the host ${formatBytes(MAX.fileBytes)} of data, or ${formatBytes(MAX.inputBytes)} of arguments, at a time. Send it in parts.`,
  });

/** Copies a slice of a larger ArrayBuffer, because isolated-vm would otherwise send all of that buffer. */
const trimBuffer = (payload?: Payload): Payload | undefined =>
  typeof payload === "object" && payload.byteLength !== payload.buffer.byteLength ? new Uint8Array(payload) : payload;

function parseReply<T>(json: string, payload: Payload | undefined, site: Error): EffectReply<T> {
  const reply: Reply = parse(json);
  if ("error" in reply) throw toEffectError(site, reply.error);
  return { value: reply.value as T, payload };
}

function announce({ op }: Effect): void {
  if (onOtherEffect.size > 0 && !op.startsWith("fs.")) for (const listener of onOtherEffect) listener();
}

/** Asks the broker, and runs nothing else until it has replied. */
export function performSync<T = Json>(effect: Effect, payload?: Payload): EffectReply<T> {
  const json = stringify(effect);
  announce(effect);
  hooks.beforeEffect?.(json);
  const reply = send(Kind.blockingEffect, ++lastId, json, trimBuffer(payload));
  if (typeof reply === "boolean") throw tooLarge();
  return parseReply(reply[0], reply[1], new Error());
}

/** Asks the broker. If `signal` aborts first, the effect is cancelled and this rejects with the signal's reason. */
export function perform<T = Json>(effect: Effect, payload?: Payload, signal?: AbortSignal): Promise<EffectReply<T>> {
  const site = new Error();
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw markExpected(signal.reason);
    const request = stringify(effect);
    announce(effect);
    hooks.beforeEffect?.(request);
    const id = ++lastId;
    if (!send(Kind.effect, id, request, trimBuffer(payload))) throw tooLarge();
    const onAbort = (): void => {
      if (pending.delete(id)) send(Kind.cancel, id, "");
      reject(markExpected(signal?.reason));
    };
    signal?.addEventListener("abort", onAbort, { once: true });
    pending.set(id, (json, body) => {
      signal?.removeEventListener("abort", onAbort);
      try {
        announce(effect);
        resolve(parseReply(json, body, site));
      } catch (error) {
        reject(error);
      }
    });
  });
}

export function deliver(id: number, json: string, payload?: Payload): void {
  const settle = pending.get(id);
  pending.delete(id);
  settle?.(json, payload);
}

export function note(message: Note): void {
  send(Kind.note, 0, stringify({ ...message, text: message.text.slice(0, MAX.logLineChars) }));
}

export const log = (level: LogLevel, text: string): void => note({ type: "log", level, text });
