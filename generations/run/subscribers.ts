import { MB } from "../../base/bytes.ts";
import type { Json } from "../../base/json.ts";
import type { Event } from "../../kernel/events.ts";
import type { PluginEvent } from "../../sandbox/build.ts";
import { MAX } from "../../sandbox/limits.ts";
import type { SubjectCall } from "../checkpointer.ts";
import type { Dependencies } from "../dependencies.ts";
import { reportFailure } from "../events.ts";
import type { StoredBuild } from "../store/builds.ts";
import type { Runner } from "./runner.ts";

const QUEUE = { events: 10_000, bytes: 64 * MB, drainMs: 30_000 } as const;

interface Delivery {
  build: StoredBuild;
  index: number;
  event: Json;
  subject: SubjectCall | undefined;
  bytes: number;
}

interface Queue {
  waiting: Delivery[];
  bytes: number;
  dropped: number;
}

/** Gives a plugin only the fields that sandbox/contract.d.ts declares for the event. */
function toPluginEvent(event: Event<PluginEvent>): Json {
  if (event.type === "tool.start") return { tool: event.tool, input: event.input };
  if (event.type === "tool.end") return { tool: event.tool, ok: event.ok, durationMs: event.durationMs };
  return { generation: event.generation };
}

function toSubject(event: Event<PluginEvent>): SubjectCall | undefined {
  if (event.type === "generation.activated") return undefined;
  const { call, tool } = event;
  return { call, tool, input: event.type === "tool.start" ? event.input : undefined, time: Date.now() };
}

/** Delivers events to plugins in the background, in order for each plugin, so that no call waits for a subscriber. */
export class Subscribers {
  readonly #deps: Dependencies<"manager" | "events">;
  readonly #runner: Runner;
  readonly #queues = new Map<string, Queue>();
  readonly #working = new Set<Promise<void>>();
  readonly #gaveUp = new AbortController();

  constructor(runner: Runner, deps: Dependencies<"manager" | "events">) {
    this.#deps = deps;
    this.#runner = runner;
  }

  enqueue(build: StoredBuild, index: number, raw: Event<PluginEvent>): void {
    const plugin = build.declaration.name;
    const event = toPluginEvent(raw);
    const bytes = JSON.stringify(event).length;
    const known = this.#queues.get(plugin);
    const queue = known ?? { waiting: [], bytes: 0, dropped: 0 };
    if (queue.waiting.length >= QUEUE.events || queue.bytes + bytes > QUEUE.bytes || bytes > MAX.inputBytes)
      queue.dropped++;
    else {
      queue.waiting.push({ build, index, event, subject: toSubject(raw), bytes });
      queue.bytes += bytes;
    }
    if (known) return;
    this.#queues.set(plugin, queue);
    const working: Promise<void> = this.#work(plugin, queue)
      .catch((error) => reportFailure(this.#deps.events, `handing events to ${plugin}`, error))
      .finally(() => this.#working.delete(working));
    this.#working.add(working);
  }

  async #work(plugin: string, queue: Queue): Promise<void> {
    const { signal } = this.#gaveUp;
    try {
      await new Promise(setImmediate); // Lets the call that emitted the event continue first.
      for (let next = queue.waiting.shift(); next; next = queue.waiting.shift()) {
        queue.bytes -= next.bytes;
        const active = this.#deps.manager.active();
        // If the build was replaced, its backlog goes to the new build's subscriber, provided that it takes the same
        // event.
        const build = active.builds.get(plugin);
        const { type } = next.build.declaration.subscriptions[next.index] ?? {};
        const isSubscribed = build !== undefined && build.declaration.subscriptions[next.index]?.type === type;
        if (signal.aborted) queue.dropped++;
        else if (isSubscribed && !active.paused(plugin, Date.now()))
          await this.#runner.event(build, next.index, next.event, signal, next.subject);
      }
    } finally {
      this.#queues.delete(plugin);
    }
    if (queue.dropped > 0) throw new Error(`It fell too far behind, and missed ${queue.dropped} events.`);
  }

  async drain(): Promise<void> {
    const timer = setTimeout(() => this.#gaveUp.abort(), QUEUE.drainMs);
    while (this.#working.size > 0) await Promise.all(this.#working);
    clearTimeout(timer);
  }
}
