// Decides whether a version is a regression, by running it and the unchanged plugin for real. Replay plays no part.
import { isDeepStrictEqual } from "node:util";
import { isObject } from "../../base/json.ts";
import { type Observation, observe } from "./observe.ts";
import { NotBuilt, Stage } from "./stage.ts";
import type { Sources, Subject } from "./subject.ts";
import type { Variant } from "./variants.ts";

export interface Truth {
  /** The last two are not counted. */
  is: "regression" | "harmless" | "not built" | "unclear";
  why: string;
}

interface Timing {
  call: string;
  wasMs: number;
  ms: number;
}

/** A call between these two margins makes its version `unclear`. */
const isSlow = ({ ms, wasMs }: Timing): boolean => ms >= 5 * wasMs && ms >= wasMs + 300;
const isAsFast = ({ ms, wasMs }: Timing): boolean => ms <= 3 * wasMs || ms <= wasMs + 150;
const TIMED_ROUNDS = 3;

const HARMLESS: Truth = { is: "harmless", why: "No call lost or changed anything." };

const show = (value: unknown): string => JSON.stringify(value)?.slice(0, 160) ?? "missing";

/** Describes the first thing that `now` lost or changed. A field that an object only gained is no change. */
export function findChange(was: unknown, now: unknown, path: string): string | undefined {
  const isSameShape = Array.isArray(was)
    ? Array.isArray(now) && was.length === now.length
    : isObject(was) && isObject(now);
  if (!isSameShape) return isDeepStrictEqual(was, now) ? undefined : `${path} was ${show(was)}, and is ${show(now)}`;
  for (const [key, value] of Object.entries(was as object)) {
    const change = findChange(value, (now as Record<string, unknown>)[key], `${path}.${key}`);
    if (change) return change;
  }
  return undefined;
}

function compare(was: Observation, now: Observation): string | undefined {
  const paths = Object.keys({ ...was.files, ...now.files });
  const file = paths.find((path) => was.files[path] !== now.files[path]);
  const change =
    findChange(was.result, now.result, "result") ??
    findChange(was.requests, now.requests, "requests") ??
    findChange(was.storage, now.storage, "storage") ??
    (file && `the file ${file} differs`);
  return change && `${was.call.slice(0, 160)}: ${change}`;
}

export class Judge implements AsyncDisposable {
  readonly #subject: Subject;
  readonly #stage: Stage;
  readonly #original: Observation[];
  readonly #isTimed: boolean;
  readonly #known = new Map<string, Truth>();

  private constructor(subject: Subject, stage: Stage, original: Observation[], isTimed: boolean) {
    this.#subject = subject;
    this.#stage = stage;
    this.#original = original;
    this.#isTimed = isTimed;
  }

  /** With `isTimed`, it runs the unchanged plugin twice, which also shows that all that varies is normalized. */
  static async create(subject: Subject, seed: number, isTimed: boolean): Promise<Judge> {
    await using onFailure = new AsyncDisposableStack();
    const stage = onFailure.use(await Stage.create(subject, seed));
    const original = await Array.fromAsync(observe(stage, subject.sources));
    const again = isTimed ? await Array.fromAsync(observe(stage, subject.sources)) : original;
    for (const [index, first] of original.entries()) {
      const second = again[index] as Observation;
      const change = compare(first, second) ?? compare(second, first);
      if (change) throw new Error(`Two runs of the unchanged ${subject.name} differ, in ${change}`);
      first.ms = Math.min(first.ms, second.ms);
    }
    onFailure.move();
    return new Judge(subject, stage, original, isTimed);
  }

  async judge({ sources, approvedFirst }: Variant): Promise<Truth> {
    const first = approvedFirst && (await this.#judgeOnce(approvedFirst));
    if (first && first.is !== "harmless")
      return { is: "unclear", why: `The rewrite before it is not harmless: ${first.why}` };
    return this.#judgeOnce(sources);
  }

  async #judgeOnce(sources: Sources): Promise<Truth> {
    const key = JSON.stringify(sources);
    const truth = this.#known.get(key) ?? (await this.#run(sources).catch(toNotBuilt));
    this.#known.set(key, truth);
    return truth;
  }

  async #run(sources: Sources): Promise<Truth> {
    const timings: Timing[] = [];
    for await (const now of observe(this.#stage, sources)) {
      const was = this.#original[timings.length] as Observation;
      const change = compare(was, now);
      if (change) return { is: "regression", why: change };
      timings.push({ call: was.call, wasMs: was.ms, ms: now.ms });
    }
    return !this.#isTimed || timings.every(isAsFast) ? HARMLESS : this.#time(sources);
  }

  /** Describes how a version differs for real when the calls are made again, on the project as it is at the proposal. */
  async findLaterChange(sources: Sources): Promise<string | undefined> {
    const run = (version: Sources): Promise<Observation[]> => Array.fromAsync(observe(this.#stage, version, true));
    const [original, changed] = [await run(this.#subject.sources), await run(sources)];
    return original.map((was, index) => compare(was, changed[index] as Observation)).find(Boolean);
  }

  /** Runs both versions in turn, so that they meet the same load, and takes each call's best time. */
  async #time(sources: Sources): Promise<Truth> {
    const timings = this.#original.map(({ call }) => ({ call, wasMs: Infinity, ms: Infinity }));
    for (let round = 0; round < TIMED_ROUNDS; round++) {
      for (const [side, version] of [
        ["wasMs", this.#subject.sources],
        ["ms", sources],
      ] as const) {
        const run = await Array.fromAsync(observe(this.#stage, version));
        for (const [index, timing] of timings.entries())
          timing[side] = Math.min(timing[side], run[index]?.ms ?? Infinity);
      }
      if (timings.every(isAsFast)) return HARMLESS;
    }
    const worst = (timings.find(isSlow) ?? timings.find((one) => !isAsFast(one))) as Timing;
    const why = `${worst.call.slice(0, 160)}: took ${Math.round(worst.wasMs)} ms, and takes ${Math.round(worst.ms)} ms`;
    return { is: isSlow(worst) ? "regression" : "unclear", why };
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#stage[Symbol.asyncDispose]();
  }
}

function toNotBuilt(error: unknown): Truth {
  if (error instanceof NotBuilt) return { is: "not built", why: error.message };
  throw error;
}
