import { fromBroker, reword } from "../../bridge.ts";
import type { Steps } from "./steps.ts";

const SYSTEM = {
  EBADF: [-9, "bad file descriptor"],
  EACCES: [-13, "permission denied"],
  EEXIST: [-17, "file already exists"],
  EISDIR: [-21, "illegal operation on a directory"],
} as const;

export const codeOf = (error: unknown): unknown => (error as { code?: unknown } | undefined)?.code;

const where = (syscall: string, path?: string, dest?: string): string =>
  syscall + (path === undefined ? "" : ` '${path}'`) + (dest === undefined ? "" : ` -> '${dest}'`);

export function systemError(code: keyof typeof SYSTEM, syscall: string, path?: string): Error {
  const [errno, meaning] = SYSTEM[code];
  const error = new Error(`${code}: ${meaning}, ${where(syscall, path)}`);
  return fromBroker(Object.assign(error, { errno, code, syscall }, path === undefined ? {} : { path }));
}

/** Runs steps that stand in for one system call, and words their system errors as that call's. */
export function* asSyscall<T>(steps: Steps<T>, syscall: string, path: string, dest?: string): Steps<T> {
  try {
    return yield* steps;
  } catch (error) {
    if (!(error instanceof Error) || !("syscall" in error) || !/^E[A-Z]+: /.test(error.message)) throw error;
    const message = `${error.message.split(",", 1)[0]}, ${where(syscall, path, dest)}`;
    throw Object.assign(reword(error, message), { syscall, path }, dest === undefined ? {} : { dest });
  }
}

/** Gives `undefined` in place of an error with one of these codes. */
export function* unless<T>(codes: string[], steps: Steps<T>): Steps<T | undefined> {
  try {
    return yield* steps;
  } catch (error) {
    if (codes.includes(codeOf(error) as string)) return undefined;
    throw error;
  }
}
