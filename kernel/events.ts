import { errorMessage, type Failure } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import type { OriginId } from "./origin.ts";

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  /** What the provider charged, if it reports that. */
  billedUsd?: number;
}

/** The fields that `tool.start` and `tool.refused` share. */
export interface CallHeader {
  call: number;
  tool: string;
  /** The capability that made the call. */
  caller: string;
  origin: OriginId;
  /** The call that made this one. */
  parent?: number;
}

/** Every event, by type. Other folders add theirs by declaration merging. */
export interface Events {
  "tool.refused": CallHeader & { error: Failure };
  /** `ungated` marks an outside agent's call that was already running when rho learned of it. */
  "tool.start": CallHeader & { input: Json; ungated?: true };
  "tool.progress": { call: number; tool: string; text: string };
  "tool.end": { call: number; tool: string; ok: boolean; durationMs: number; output?: Json; error?: Failure };
  "model.refused": { request: number; model: string; error: Failure };
  "model.start": { request: number; model: string; inputTokens: number; maxOutputTokens: number };
  /** `usage` is absent if sending the request threw. */
  "model.end": { request: number; model: string; durationMs: number; usage?: Usage; error?: Failure };
  "subscriber.failed": { owner: string; event: string; message: string };
}

export type EventType = keyof Events;
export type Event<T extends EventType = EventType> = {
  [K in T]: { type: K; seq: number; time: number } & Events[K];
}[T];

interface Subscriber {
  owner: string;
  type: EventType | "*";
  listener: (event: Event) => unknown;
}

/** Takes secrets out of a JSON value, and keeps its shape. */
export type Redact = <T extends object>(value: T) => T;

/**
 * One ordered stream: every subscriber sees every event in the same order, even those emitted by a subscriber.
 * No subscriber sees a secret, so neither an emitter nor a subscriber needs to redact.
 */
export class Bus {
  readonly #subscribers = new Set<Subscriber>();
  readonly #queue: Event[] = [];
  readonly #redact: Redact;
  #seq = 0;

  constructor(redact: Redact) {
    this.#redact = redact;
  }

  subscribe(subscriber: Subscriber): () => void {
    this.#subscribers.add(subscriber);
    return () => void this.#subscribers.delete(subscriber);
  }

  emit<T extends EventType>(type: T, data: Events[T]): void {
    this.emitRedacted(type, this.redact(data));
  }

  // Boundary: plugin or model -> subscribers. A field too deep to redact becomes a placeholder, and the rest stays.
  redact<T extends object>(data: T): T {
    try {
      return this.#redact(data);
    } catch {
      return Object.assign({}, ...Object.entries(data).map(([name, value]) => this.#redactField(name, value)));
    }
  }

  #redactField(name: string, value: unknown): object {
    try {
      return this.#redact({ [name]: value });
    } catch (error) {
      return { [name]: { unrecorded: error instanceof RangeError ? "too deep" : "not redactable" } };
    }
  }

  /** Emits data that has already been through `redact`, so that a large result is searched only once. */
  emitRedacted<T extends EventType>(type: T, data: Events[T]): void {
    const queued = this.#queue.push({ type, seq: ++this.#seq, time: Date.now(), ...data } as Event);
    if (queued > 1) return; // A listener emitted this event, so the loop below is already running and will reach it.
    for (const event of this.#queue) {
      for (const subscriber of this.#subscribers) {
        if (subscriber.type === "*" || subscriber.type === event.type) this.#deliver(subscriber, event);
      }
    }
    this.#queue.length = 0;
  }

  #deliver({ owner, listener }: Subscriber, event: Event): void {
    const report = (error: unknown): void => {
      if (event.type === "subscriber.failed") return;
      this.emit("subscriber.failed", { owner, event: event.type, message: errorMessage(error) });
    };
    try {
      const returned = listener(event);
      if (returned instanceof Promise) returned.catch(report);
    } catch (error) {
      report(error);
    }
  }
}
