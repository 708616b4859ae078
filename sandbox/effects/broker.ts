import { setMaxListeners } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import { cancelled } from "../../base/abort.ts";
import { isObject } from "../../base/json.ts";
import { parseGuestJson } from "../json.ts";
import type { WorkerSite } from "../pool/companions.ts";
import type { Payload, Reply } from "../protocol.ts";
import type { Effects } from "./effects.ts";
import { TempFolder } from "./files/temp-folder.ts";
import { type BuildContent, type Handler, type OffTheClock, type Plugin, toEffectError } from "./handler.ts";
import type { AnyKind } from "./kind.ts";
import { KINDS } from "./kinds.ts";
import type { Operation } from "./schema.ts";
import { LeakCheck } from "./secrets/leaks.ts";

type Route = Operation & { kind: AnyKind };

const ROUTES: ReadonlyMap<unknown, Route> = new Map(
  KINDS.flatMap((kind: AnyKind) =>
    Object.entries<Operation>(kind.operations).map(([op, operation]) => [op, { ...operation, kind }] as const),
  ),
);

/** How long queued effects may block the event loop before the broker yields. */
const SLICE_MS = 4;

/** The abort reason shared by all calls. Creating an error for each would take longer than a small effect does. */
const CALL_ENDED = cancelled();

/** Sends a reply to the worker. Resolves once it has been written, and no longer takes up the host's memory. */
type Respond = (reply: Reply, payload?: Payload) => Promise<void>;

/**
 * Finds an effect's operation without parsing the JSON. A guest could mislead the regex only by naming `op` twice, which
 * `parseEffect` refuses.
 */
export const findOperation = (json: string): Route | undefined => ROUTES.get(/^\{"op":"([\w.]{1,64})"/.exec(json)?.[1]);

export const findPerformer = (json: string): AnyKind["performer"] => findOperation(json)?.kind.performer ?? "host";

// Boundary: plugin -> host. Copies only the fields that the operation lists, after checking their types.
function parseEffect(json: string, payload: Payload | undefined): [Route, object] {
  const untrusted = parseGuestJson(json);
  const route = isObject(untrusted) && ROUTES.get(untrusted.op);
  if (!route || route !== (findOperation(json) ?? route)) throw new TypeError("The host has no such effect.");
  const effect: Record<string, unknown> = { op: untrusted.op, payload };
  for (const [field, check] of Object.entries(route.fields)) {
    if (!check(untrusted[field])) throw new TypeError(`The "${field}" of ${untrusted.op} has the wrong type.`);
    effect[field] = untrusted[field];
  }
  return [route, effect];
}

/**
 * Checks one call's effects against `plugin`'s permissions, and performs them. The guest can't claim another plugin's.
 */
export class Broker {
  readonly #plugin: Plugin;
  readonly #effects: Effects;
  readonly #offTheClock: OffTheClock;
  readonly #worker: WorkerSite;
  readonly #build: BuildContent;
  readonly #handlers = new Map<AnyKind, Handler<object>>();
  /** Each effect holds a slot until its reply is sent, so a guest that never reads can't fill the host's memory. */
  readonly #queues = new Map<Route | AnyKind, LimitFunction>();
  readonly #cancellers = new Map<number, AbortController>();
  readonly #ended = new AbortController();
  readonly #writes = new Set<Promise<void>>();
  readonly #temp = new TempFolder();
  readonly #leaks: LeakCheck | undefined;
  #finishing = false;
  #sliceStartedAt = performance.now();

  constructor(
    plugin: Plugin<{ secretValues: string[] }>,
    effects: Effects,
    offTheClock: OffTheClock,
    worker: WorkerSite,
    build: BuildContent,
  ) {
    this.#build = build;
    this.#worker = worker;
    this.#plugin = plugin;
    this.#effects = effects;
    this.#offTheClock = offTheClock;
    const { secretValues } = plugin.permissions;
    this.#leaks = secretValues.length > 0 && effects.secrets ? new LeakCheck(secretValues, effects.secrets) : undefined;
    setMaxListeners(0, this.#ended.signal);
  }

  serve(id: number, json: string, payload: Payload | undefined, respond: Respond): void {
    let route: Route;
    let effect: object;
    try {
      [route, effect] = parseEffect(json, payload);
    } catch (error) {
      void respond({ error: toEffectError(error) });
      return;
    }
    const { kind, isWrite } = route;
    const canceller = kind.performer === "server" ? new AbortController() : undefined;
    if (canceller) this.#cancellers.set(id, canceller);
    const done = this.#getQueue(route)(async () => {
      if (performance.now() - this.#sliceStartedAt > SLICE_MS) {
        await nextTurn();
        this.#sliceStartedAt = performance.now();
      }
      if (this.#ended.signal.aborted || (this.#finishing && !isWrite)) return;
      const signal = canceller ? AbortSignal.any([canceller.signal, this.#ended.signal]) : this.#ended.signal;
      try {
        signal.throwIfAborted();
        const isExit = kind.performer === "program" || (isWrite && kind.performer === "host");
        if (isExit && !kind.takesSecretValues) this.#leaks?.check(json, effect);
        const reply = await this.#getHandler(kind)(effect, {
          signal,
          offTheClock: this.#offTheClock,
          temp: this.#temp,
          worker: this.#worker,
          build: this.#build,
        });
        await respond({ value: reply.value ?? null }, reply.payload);
      } catch (error) {
        await respond({ error: toEffectError(error) });
      }
      this.#cancellers.delete(id);
    });
    if (!isWrite) return;
    this.#writes.add(done);
    void done.then(() => this.#writes.delete(done));
  }

  #getQueue(route: Route): LimitFunction {
    const key = route.concurrency ? route : route.kind;
    const queue = this.#queues.get(key) ?? pLimit(route.concurrency ?? 1);
    this.#queues.set(key, queue);
    return queue;
  }

  #getHandler(kind: AnyKind): Handler<object> {
    let handler = this.#handlers.get(kind);
    if (!handler) {
      const call = { plugin: this.#plugin, observer: this.#effects.observer, ended: this.#ended.signal };
      handler = kind.guard(call, this.#effects.handlerFor(kind)) as Handler<object>;
      this.#handlers.set(kind, handler);
    }
    return handler;
  }

  cancel(id: number): void {
    this.#cancellers.get(id)?.abort();
  }

  /** Waits for the writes that a successful call started but did not await. Other queued effects are dropped. */
  async finishWrites(): Promise<void> {
    this.#finishing = true;
    await Promise.all(this.#writes);
  }

  /** Drops queued effects and aborts running ones, so that none outlives its call. Then removes its temporary folder. */
  end(): Promise<unknown> | undefined {
    for (const queue of this.#queues.values()) queue.clearQueue();
    this.#ended.abort(CALL_ENDED);
    return this.#temp.remove();
  }
}
