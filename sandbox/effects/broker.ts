import { setMaxListeners } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import { cancelled } from "../../base/abort.ts";
import { errorMessage, RhoError } from "../../base/errors.ts";
import type { Runnable } from "../build.ts";
import type { EffectError, Payload, Reply } from "../protocol.ts";
import { type Answer, type Effects, type OffTheClock, SystemError, undeclared } from "./effects.ts";
import { Requests } from "./http/requests.ts";
import { parseEffect } from "./parse-effect.ts";
import type { Effect } from "./requests.ts";

/**
 * How many effects of a kind one call has under way; the rest wait their turn. A turn lasts until the answer has
 * left the host, so a guest that asks and never listens can't fill the host's memory. Files and storage keep the
 * order in which they were asked for.
 */
const AT_ONCE: Record<string, number> = { fs: 1, storage: 1, "net.fetch": 64, "net.read": 1000, exec: 4, tool: 4 };

/** How long a queue of effects may hold the host before everything else gets a turn. */
const SLICE_MS = 4;

/** Made once: an abort's default reason takes longer to make than a small effect takes to perform. */
const CALL_ENDED = cancelled();

/** Resolves once the reply has left the host. */
export type Respond = (reply: Reply, payload?: Payload) => Promise<void>;

const toGuest = (error: unknown): EffectError =>
  error instanceof SystemError
    ? error.fields
    : { code: error instanceof RhoError ? error.code : "EIO", message: errorMessage(error) };

/** Performs one call's effects, after checking its permissions. It knows whose call it serves, and never asks. */
export class Broker {
  readonly #plugin: Runnable["declaration"];
  readonly #effects: Effects;
  readonly #offTheClock: OffTheClock;
  readonly #requests: Requests;
  readonly #lanes = new Map<string, LimitFunction>();
  readonly #cancellers = new Map<number, AbortController>();
  readonly #ended = new AbortController();
  readonly #writes = new Set<Promise<void>>();
  #finishing = false;
  #sliceStartedAt = performance.now();

  constructor(plugin: Runnable["declaration"], effects: Effects, offTheClock: OffTheClock) {
    this.#plugin = plugin;
    this.#effects = effects;
    this.#offTheClock = offTheClock;
    this.#requests = new Requests(plugin, effects, offTheClock);
    setMaxListeners(0, this.#ended.signal);
  }

  serve(id: number, json: string, payload: Payload | undefined, respond: Respond): void {
    let effect: Effect;
    try {
      effect = parseEffect(json);
    } catch (error) {
      void respond({ error: toGuest(error) });
      return;
    }
    const { op } = effect;
    const canceller = op.startsWith("net.") ? new AbortController() : undefined;
    if (canceller) this.#cancellers.set(id, canceller);
    const isWrite = /^(fs\.(write|mkdir|remove|rename)|storage\.(set|delete))$/.test(op);
    const work = async (): Promise<void> => {
      if (performance.now() - this.#sliceStartedAt > SLICE_MS) {
        await nextTurn();
        this.#sliceStartedAt = performance.now();
      }
      if (this.#ended.signal.aborted || (this.#finishing && !isWrite)) return;
      const signal = canceller ? AbortSignal.any([canceller.signal, this.#ended.signal]) : this.#ended.signal;
      try {
        signal.throwIfAborted();
        const answer = await this.#perform(effect, payload, signal);
        await respond({ value: answer.value ?? null }, answer.payload);
      } catch (error) {
        await respond({ error: toGuest(error) });
      }
      this.#cancellers.delete(id);
    };
    const done = this.#lane(op)(work);
    if (!isWrite) return;
    this.#writes.add(done);
    void done.then(() => this.#writes.delete(done));
  }

  #lane(op: string): LimitFunction {
    const name = op in AT_ONCE ? op : (op.split(".")[0] ?? op);
    const lane = this.#lanes.get(name) ?? pLimit(AT_ONCE[name] ?? 1);
    this.#lanes.set(name, lane);
    return lane;
  }

  async #perform(effect: Effect, payload: Payload | undefined, signal: AbortSignal): Promise<Answer> {
    const { name: plugin, permissions } = this.#plugin;
    switch (effect.op) {
      case "net.fetch":
      case "net.read":
      case "net.close":
        return this.#requests.perform(effect, payload, signal);
      case "storage.get":
      case "storage.set":
      case "storage.delete":
      case "storage.list":
      case "storage.entries":
        return this.#effects.storage(effect, payload, signal, this.#offTheClock);
      case "exec": {
        const { program, args, cwd } = effect;
        if (!permissions.exec.includes(program)) throw undeclared(plugin, `run ${program}`, `"${program}"`, "exec");
        return { value: await this.#effects.exec({ program, args, cwd, stdin: payload }, signal, this.#offTheClock) };
      }
      case "tool": {
        const { name, input } = effect;
        if (!permissions.tools.includes(name)) throw undeclared(plugin, `call ${name}`, `"${name}"`, "tools");
        return { value: await this.#effects.tool(name, input, signal, this.#offTheClock) };
      }
      case "secret": {
        const { name } = effect;
        if (Object.hasOwn(permissions.secrets, name)) return { value: this.#effects.secret(name) };
        throw undeclared(plugin, `use the secret ${name}`, `${name}: ["the.host"]`, "secrets");
      }
      case "random":
        return { payload: this.#effects.random(effect.bytes) };
      default:
        return this.#effects.file(effect, payload, signal, this.#offTheClock);
    }
  }

  cancel(id: number): void {
    this.#cancellers.get(id)?.abort();
  }

  /** Lets the writes that a successful call asked for, and did not wait for, land. */
  async finishWrites(): Promise<void> {
    this.#finishing = true;
    await Promise.all(this.#writes);
  }

  /** Nothing outlives its call. */
  end(): void {
    for (const lane of this.#lanes.values()) lane.clearQueue();
    this.#ended.abort(CALL_ENDED);
    this.#requests.closeAll();
  }
}
