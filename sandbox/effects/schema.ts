// Describes the requests that a guest may send. The checks run on every effect, so they are plain functions, for speed.
import type { Json } from "../../base/json.ts";
import type { Payload } from "../protocol.ts";

type Check<T> = (value: unknown) => value is T;

export const text = (value: unknown): value is string => typeof value === "string";
export const flag = (value: unknown): value is boolean => typeof value === "boolean";
export const count = (value: unknown): value is number => Number.isSafeInteger(value) && Number(value) >= 0;
export const texts = (value: unknown): value is string[] => Array.isArray(value) && value.every(text);
/** Accepts any value that is present: it came from `JSON.parse`, so it is already JSON. */
export const json = (value: unknown): value is Json => value !== undefined;
export const optional =
  <T>(check: Check<T>): Check<T | undefined> =>
  (value): value is T | undefined =>
    value === undefined || check(value);
export const oneOf =
  <T extends string>(...choices: T[]): Check<T> =>
  (value): value is T =>
    choices.includes(value as T);

export interface Operation {
  fields: Record<string, Check<unknown>>;
  /** How many of these a call may run at once. By default they run one at a time, in order with the rest of their kind. */
  concurrency?: number;
  /** A write is performed even if the call returns without awaiting it. */
  isWrite?: boolean;
  /** Once answered, it counts as a fraction of an effect. For the cheap steps of work on many files or large ones. */
  isLight?: boolean;
  /** Its payload leaves the host's memory by the time it is answered, and the kind bounds the total itself. */
  goesToDisk?: boolean;
  /** A companion of the worker's does the work, which is charged as if the guest were computing. */
  isComputation?: boolean;
}

/** A kind's operations, by the name that the guest sends as `op`. */
type Operations = Record<string, Operation>;

type Values<Fields> = { [Field in keyof Fields]: Fields[Field] extends Check<infer T> ? T : never };
type OptionalKeys<T> = { [Key in keyof T]: undefined extends T[Key] ? Key : never }[keyof T];
type Checked<Fields, All = Values<Fields>> = Omit<All, OptionalKeys<All>> & Partial<Pick<All, OptionalKeys<All>>>;

/** The type of a request for one of these operations. Bytes and long text go in `payload`, outside the JSON. */
export type EffectOf<Ops> = Ops extends Operations
  ? { [Op in keyof Ops]: { op: Op; payload?: Payload } & Checked<Ops[Op]["fields"]> }[keyof Ops]
  : never;
