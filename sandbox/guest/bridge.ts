import { formatBytes } from "../../base/bytes.ts";
import type { Json } from "../../base/json.ts";
import type { Effect } from "../effects/kinds.ts";
import { MAX } from "../limits.ts";
import { type EffectError, Kind, type LogLevel, type Note, type Payload, type Reply } from "../protocol.ts";

// The guest's only way out. None of this is a defence: a plugin shares this realm, so the worker and the host
// check everything again. Libraries in lib/ import this module and share its one instance.

export interface Port {
  /** For a blocking effect it returns [json, payload], and for anything too large to send, `false`. */
  send(kind: number, id: number, json: string, payload?: Payload): [string, Payload | undefined] | boolean;
  /** Evaluates one of lib/, and leaves it in `__rhoModule`. */
  load(library: string): void;
}

export interface EffectReply<T> {
  value: T;
  payload?: Payload;
}

const { parse, stringify } = JSON;
const pending = new Map<number, (json: string, payload?: Payload) => void>();
const raised = new WeakSet<object>();
/** Each waits for writes that the plugin has made, and that have not reached the broker yet. A call's end runs them. */
export const flushes: Set<() => Promise<void>> = new Set();
let port: Port;
let root = "/";
let lastId = 0;

export function connect(to: Port, cwd: string): void {
  port = to;
  root = cwd;
}

/** The project's root. */
export const cwd = (): string => root;

/** Marks an error as the broker's. Uncaught, it fails the call and is not a crash. */
export function fromBroker<T>(error: T): T {
  if (typeof error === "object" && error !== null) raised.add(error);
  return error;
}

export const isFromBroker = (error: unknown): boolean => typeof error === "object" && !!error && raised.has(error);

/** Gives an error another message, also at the top of its stack, which is what `console.log` prints. */
export function reword(error: Error, message: string): Error {
  const before = String(error);
  Object.defineProperty(error, "message", { value: message, writable: true, configurable: true });
  if (typeof error.stack === "string") error.stack = error.stack.replace(before, () => String(error));
  return error;
}

/** `site` was made when the effect was asked for, so its stack leads to the plugin's line. */
function raise(site: Error, { message, ...fields }: EffectError): Error {
  return fromBroker(Object.assign(reword(site, message), fields));
}

const tooLarge = (): Error =>
  raise(new Error(), {
    code: "too_large",
    message: `A plugin may hand the host ${formatBytes(MAX.fileBytes)} of data, or ${formatBytes(MAX.inputBytes)} of arguments, at a time. Send it in parts.`,
  });

/** A view is copied with all of its buffer, so a small view of a large buffer is cut out first. */
const tight = (payload?: Payload): Payload | undefined =>
  typeof payload === "object" && payload.byteLength !== payload.buffer.byteLength ? new Uint8Array(payload) : payload;

function open<T>(json: string, payload: Payload | undefined, site: Error): EffectReply<T> {
  const reply: Reply = parse(json);
  if ("error" in reply) throw raise(site, reply.error);
  return { value: reply.value as T, payload };
}

/** Asks the broker, and runs nothing else until it has replied. */
export function performSync<T = Json>(effect: Effect, payload?: Payload): EffectReply<T> {
  const reply = port.send(Kind.blockingEffect, ++lastId, stringify(effect), tight(payload));
  if (typeof reply === "boolean") throw tooLarge();
  return open(reply[0], reply[1], new Error());
}

/** Asks the broker. If `signal` aborts first, the effect is cancelled and this rejects with the signal's reason. */
export function perform<T = Json>(effect: Effect, payload?: Payload, signal?: AbortSignal): Promise<EffectReply<T>> {
  const site = new Error();
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw fromBroker(signal.reason);
    const id = ++lastId;
    if (!port.send(Kind.effect, id, stringify(effect), tight(payload))) throw tooLarge();
    const onAbort = (): void => {
      if (pending.delete(id)) port.send(Kind.cancel, id, "");
      reject(fromBroker(signal?.reason));
    };
    signal?.addEventListener("abort", onAbort, { once: true });
    pending.set(id, (json, body) => {
      signal?.removeEventListener("abort", onAbort);
      try {
        resolve(open(json, body, site));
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
  port.send(Kind.note, 0, stringify({ ...message, text: message.text.slice(0, MAX.logLineChars) }));
}

export const log = (level: LogLevel, text: string): void => note({ type: "log", level, text });
