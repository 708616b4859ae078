import { invalidType } from "../shared/errors.ts";
import { labelClass } from "../shared/inspectable.ts";

// As in Node, there is no tree: an event reaches its target's listeners and nothing else.

interface EventInit {
  bubbles?: boolean;
  cancelable?: boolean;
  composed?: boolean;
}
export type Listener = ((event: Event) => void) | { handleEvent(event: Event): void };
type Options = boolean | { capture?: boolean; once?: boolean; signal?: EventTarget & { aborted: boolean } };
type Entry = { listener: Listener; capture: boolean; once: boolean };

const stopped = new WeakSet<Event>();
const captures = (options?: Options): boolean => Boolean(typeof options === "object" ? options?.capture : options);

export class Event {
  readonly type: string;
  readonly bubbles: boolean;
  readonly cancelable: boolean;
  readonly composed: boolean;
  readonly isTrusted = false;
  defaultPrevented = false;
  cancelBubble = false;
  eventPhase = 0;
  target: EventTarget | null = null;
  currentTarget: EventTarget | null = null;
  readonly timeStamp: number = Date.now();

  constructor(type: string, init?: EventInit) {
    this.type = String(type);
    this.bubbles = Boolean(init?.bubbles);
    this.cancelable = Boolean(init?.cancelable);
    this.composed = Boolean(init?.composed);
  }

  preventDefault(): void {
    if (this.cancelable) this.defaultPrevented = true;
  }

  stopPropagation(): void {
    this.cancelBubble = true;
  }

  stopImmediatePropagation(): void {
    this.stopPropagation();
    stopped.add(this);
  }

  composedPath(): EventTarget[] {
    return this.currentTarget ? [this.currentTarget] : [];
  }
}

export class CustomEvent extends Event {
  readonly detail: unknown;

  constructor(type: string, init?: EventInit & { detail?: unknown }) {
    super(type, init);
    this.detail = init?.detail ?? null;
  }
}

export class EventTarget {
  readonly #entries = new Map<string, Set<Entry>>();

  #find(type: string, listener: Listener, options?: Options): Entry | undefined {
    const entries = this.#entries.get(type)?.values();
    return entries?.find((entry) => entry.listener === listener && entry.capture === captures(options));
  }

  addEventListener(type: string, listener: Listener, options?: Options): void {
    const { once, signal } = (typeof options === "object" && options) || {};
    if (!listener || signal?.aborted || this.#find(type, listener, options)) return;
    const entries = this.#entries.get(type) ?? new Set();
    this.#entries.set(type, entries.add({ listener, capture: captures(options), once: Boolean(once) }));
    signal?.addEventListener("abort", () => this.removeEventListener(type, listener, options), { once: true });
  }

  removeEventListener(type: string, listener: Listener, options?: Options): void {
    const entry = this.#find(type, listener, options);
    if (entry) this.#entries.get(type)?.delete(entry);
  }

  dispatchEvent(event: Event): boolean {
    if (!(event instanceof Event)) throw invalidType("event", "an instance of Event", event);
    const entries = this.#entries.get(event.type) ?? new Set();
    Object.assign(event, { target: this, currentTarget: this, eventPhase: 2 });
    for (const entry of [...entries]) {
      if (stopped.has(event)) break;
      if (!entries.has(entry)) continue;
      if (entry.once) entries.delete(entry);
      try {
        if (typeof entry.listener === "function") entry.listener.call(this, event);
        else entry.listener.handleEvent(event);
      } catch (error) {
        queueMicrotask(() => {
          throw error;
        });
      }
    }
    stopped.delete(event);
    Object.assign(event, { currentTarget: null, eventPhase: 0 });
    return !event.defaultPrevented;
  }
}

for (const Class of [Event, CustomEvent, EventTarget]) labelClass<object>(Class);
