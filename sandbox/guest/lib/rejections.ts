// Passes a rejection that nothing handles to the `unhandledRejection` listeners, or else to the log.
//
// isolated-vm reports one once the promises have run, and Node only once the ticks have run too. Streams often add their
// handler in a tick. The report doesn't name its promise, so this watches which promises get a handler until then.
import { MAX } from "../../limits.ts";
import { describeRejection, type Rejection } from "../../protocol.ts";
import { cleanups, log } from "../bridge.ts";
import { hasTicks, loop, queueMicrotask } from "../timers.ts";

const { prototype } = Promise;
const { then } = prototype;
const ERROR_TYPES: ErrorConstructor[] = [RangeError, ReferenceError, SyntaxError, TypeError];

const suspects: Rejection[] = [];
let stopWatching: (() => Set<object>) | undefined;

/** `then` and `await` both read a promise's `constructor`. Returns a function that stops, and lists those promises. */
function watchHandlers(): () => Set<object> {
  const promises = new Set<object>();
  const before = Object.getOwnPropertyDescriptor(prototype, "constructor") ?? {};
  function get(this: object): unknown {
    promises.add(this);
    return before.get ? before.get.call(this) : before.value;
  }
  function set(this: object, value: unknown): void {
    Object.defineProperty(this, "constructor", { value, writable: true, configurable: true });
  }
  Reflect.defineProperty(prototype, "constructor", { get, set });
  return () => {
    // AsyncLocalStorage may have put its own getter there since.
    const isOurs = Object.getOwnPropertyDescriptor(prototype, "constructor")?.get === get;
    if (isOurs) Object.defineProperty(prototype, "constructor", before);
    return promises;
  };
}

/** Of an object that is not like an error, the report tells nothing, so any such object may be the one. */
function isReportOf(reason: unknown, { message }: Rejection): boolean {
  const text = Object(reason) === reason ? (reason as { message?: unknown }).message : String(reason);
  return typeof text !== "string" || text.slice(0, MAX.logLineChars) === message;
}

function copyReason({ message, name, stack }: Rejection): unknown {
  if (name === undefined) return message;
  const error = new (ERROR_TYPES.find((Type) => Type.name === name) ?? Error)(message);
  if (error.name !== name) error.name = name;
  return Object.assign(error, { stack });
}

function report(rejection: Rejection): void {
  const reason = copyReason(rejection);
  const promise = Promise.reject(reason);
  then.call(promise, undefined, () => undefined);
  if (!require("node:process").emit("unhandledRejection", reason, promise)) log("warn", describeRejection(rejection));
}

function reportUnhandled(): void {
  loop.onDrained = undefined;
  cleanups.delete(reportUnhandled);
  const unhandled = suspects.splice(0);
  const acquit = (reason: unknown): void => {
    const index = unhandled.findIndex((rejection) => isReportOf(reason, rejection));
    if (index >= 0) unhandled.splice(index, 1);
  };
  for (const promise of stopWatching?.() ?? []) {
    try {
      then.call(promise, undefined, acquit);
    } catch {
      // It only inherits from Promise.prototype.
    }
  }
  stopWatching = undefined;
  // A promise that is rejected already calls `acquit` before this runs.
  queueMicrotask(() => unhandled.splice(0).forEach(report));
}

/** Takes a rejection that has no handler yet. */
export function suspect(rejection: Rejection): void {
  suspects.push(rejection);
  // Watching makes V8 leave its fast path for promises, so it starts only if a tick could add a handler.
  if (hasTicks()) stopWatching ??= watchHandlers();
  loop.onDrained = reportUnhandled;
  cleanups.add(reportUnhandled);
}
