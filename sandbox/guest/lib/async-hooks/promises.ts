// Carries `loop.context` through promises. Node has V8 do that, through an API that an isolate doesn't offer.
//
// - `then` is wrapped, so that its callbacks run in the context in which it was called.
// - `await` reads a promise's `constructor` just before it adds its own reaction. A getter there adds one reaction
//   before it, which enters the context, and soon another after it, which leaves it.
// - `await` of anything else has no hook. It queues its continuation at once, though, and microtasks run in order. So
//   each change of context queues a marker, and a microtask belongs to the context of the last marker before it.
import { loop } from "../../timers.ts";

type Marker = { context: unknown; turnsLeft: number };
type Reaction = ((value: unknown) => unknown) | undefined | null;

/**
 * A marker that runs must queue another, for whatever the microtasks behind it queue. Nothing shows whether there are
 * any, so it stops after this many turns. That many awaits in a row, of values that aren't promises, are covered.
 */
const MARKER_TURNS = 50;

const NativePromise = Promise;
const { then: nativeThen } = Promise.prototype;
const resolved = Object.defineProperty(Promise.resolve(), "constructor", { value: undefined });

let current: unknown;
/** The context of the marker that ran last, and the marker that was queued last. */
let ambient: unknown;
let lastQueued: Marker = { context: undefined, turnsLeft: 0 };
/** The promise of the latest `await`, until the reaction that leaves its context has been added. */
let justAwaited: Promise<unknown> | undefined;
let isInThen = false;
let isTracking = false;

function react(promise: Promise<unknown>, onValue: Reaction, onError: Reaction): Promise<unknown> {
  const wasInThen = isInThen;
  isInThen = true;
  try {
    return nativeThen.call(promise, onValue, onError);
  } finally {
    isInThen = wasInThen;
  }
}

const leave = (): void => enter(ambient);

function closeAwait(): void {
  const promise = justAwaited;
  justAwaited = undefined;
  if (promise) react(promise, leave, leave);
}

/** Markers of no context stop first, so that a lone store is never lost, however long it awaits plain values. */
function enter(context: unknown, turnsLeft = context === undefined ? MARKER_TURNS : MARKER_TURNS + 2): void {
  closeAwait();
  current = context;
  if (lastQueued.context === context) lastQueued.turnsLeft = Math.max(lastQueued.turnsLeft, turnsLeft);
  else if (turnsLeft > 0) {
    const marker = { context, turnsLeft };
    lastQueued = marker;
    nativeThen.call(resolved, () => {
      ambient = context;
      enter(context, marker.turnsLeft - 1);
    });
  }
}

function bind(reaction: Reaction, context: unknown): Reaction {
  if (typeof reaction !== "function") return reaction;
  return (value) => {
    enter(context);
    try {
      return reaction(value);
    } finally {
      leave();
    }
  };
}

function then(this: Promise<unknown>, onValue: Reaction, onError: Reaction): Promise<unknown> {
  closeAwait();
  return react(this, bind(onValue, current), bind(onError, current));
}

function getConstructor(this: Promise<unknown>): PromiseConstructor {
  if (isInThen || Object.getPrototypeOf(this) !== NativePromise.prototype) return NativePromise;
  closeAwait();
  const context = current;
  const resume = (): void => enter(context);
  try {
    react(this, resume, resume);
    justAwaited = this;
  } catch {
    // It only inherits from Promise.prototype, as the prototypes of old subclasses do.
  }
  return NativePromise;
}

/** Slows every promise, so it waits for the first store. */
export function trackPromises(): void {
  if (isTracking) return;
  isTracking = true;
  Object.defineProperty(loop, "context", { get: () => current, set: (context) => enter(context) });
  // biome-ignore lint/suspicious/noThenProperty: this is the real one.
  Object.defineProperty(NativePromise.prototype, "then", { value: then });
  Object.defineProperty(NativePromise.prototype, "constructor", {
    get: getConstructor,
    set(value) {
      Object.defineProperty(this, "constructor", { value, writable: true, configurable: true });
    },
  });
}
