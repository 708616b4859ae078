import { constants } from "node:os";
import { isObject } from "../../../base/json.ts";
import { MAX } from "../../limits.ts";
import { count, type EffectOf, flag, oneOf, text, texts } from "../schema.ts";

const optional =
  <T>(check: (value: unknown) => value is T) =>
  (value: unknown): value is T | undefined =>
    value === undefined || check(value);
const variables = (value: unknown): value is Record<string, string> =>
  isObject(value) && Object.values(value).every(text);
const signal = (value: unknown): value is NodeJS.Signals => text(value) && Object.hasOwn(constants.signals, value);
const stream = oneOf("stdout", "stderr");
/** Only a `pipe` counts toward `maxBytes`. What is `ignore`d is not sent. */
const destination = oneOf("pipe", "inherit", "ignore");

const PLAIN = { program: text, args: texts, cwd: optional(text) };
const COMMAND = { ...PLAIN, isShellLine: flag, env: variables };

/** Each running program has at most one request of a kind waiting for each of its pipes. */
const PER_PROGRAM = { concurrency: 2 * MAX.streamedPrograms, isLight: true };

export const OPERATIONS = {
  /** The payload is stdin. Replies with the exit code, and the output as text. */
  exec: { fields: PLAIN, concurrency: 4 },
  /** The payload is stdin. Replies with a `Collected`, and stdout followed by stderr. A `timeoutMs` of 0 is none. */
  "exec.collect": {
    fields: { ...COMMAND, stdout: destination, stderr: destination, maxBytes: count, timeoutMs: count, signal },
  },
  /** Replies once the program runs. The guest picks its `id`. */
  "exec.start": { fields: { ...COMMAND, id: count, hasInput: flag }, concurrency: MAX.streamedPrograms },
  /** With no payload, it closes stdin. */
  "exec.write": { fields: { id: count }, ...PER_PROGRAM, goesToDisk: true },
  /** Replies with the next bytes, or with none at the end. */
  "exec.read": { fields: { id: count, stream }, ...PER_PROGRAM },
  "exec.close": { fields: { id: count, stream }, ...PER_PROGRAM },
  "exec.kill": { fields: { id: count, signal }, ...PER_PROGRAM },
  /** Replies with an `Exit`. */
  "exec.wait": { fields: { id: count }, ...PER_PROGRAM },
};

export type ProgramEffect = EffectOf<typeof OPERATIONS>;
export type ProgramEffectOf<Op> = Extract<ProgramEffect, { op: Op }>;

export type Collected = {
  code: number;
  signal?: NodeJS.Signals;
  notice?: string;
  stdoutBytes: number;
  /** Why rho sent the signal, as the code of Node's error. */
  stoppedBy?: "ETIMEDOUT" | "ENOBUFS";
};
