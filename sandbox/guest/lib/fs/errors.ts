import { markExpected, replaceMessage } from "../../bridge.ts";
import type { Steps } from "./steps.ts";

const SYSTEM_ERRORS = {
  EBADF: [-9, "bad file descriptor"],
  EACCES: [-13, "permission denied"],
  EEXIST: [-17, "file already exists"],
  EISDIR: [-21, "illegal operation on a directory"],
} as const;

export const getErrorCode = (error: unknown): unknown => (error as { code?: unknown } | undefined)?.code;

const formatCall = (syscall: string, path?: string, dest?: string): string =>
  syscall + (path === undefined ? "" : ` '${path}'`) + (dest === undefined ? "" : ` -> '${dest}'`);

export function systemError(code: keyof typeof SYSTEM_ERRORS, syscall: string, path?: string): Error {
  const [errno, meaning] = SYSTEM_ERRORS[code];
  const error = new Error(`${code}: ${meaning}, ${formatCall(syscall, path)}`);
  return markExpected(Object.assign(error, { errno, code, syscall }, path === undefined ? {} : { path }));
}

/** Runs `steps`, and makes a failure name the system call that Node's would, as in "ENOENT: ..., copyfile 'a'". */
export function* asSyscall<T>(steps: Steps<T>, syscall: string, path: string, dest?: string): Steps<T> {
  try {
    return yield* steps;
  } catch (error) {
    if (!(error instanceof Error) || !("syscall" in error) || !/^E[A-Z]+: /.test(error.message)) throw error;
    const message = `${error.message.split(",", 1)[0]}, ${formatCall(syscall, path, dest)}`;
    throw Object.assign(replaceMessage(error, message), { syscall, path }, dest === undefined ? {} : { dest });
  }
}

/** Runs `steps`, and returns `undefined` if they fail with one of these codes. */
export function* ignoreErrors<T>(codes: string[], steps: Steps<T>): Steps<T | undefined> {
  try {
    return yield* steps;
  } catch (error) {
    if (codes.includes(getErrorCode(error) as string)) return undefined;
    throw error;
  }
}
