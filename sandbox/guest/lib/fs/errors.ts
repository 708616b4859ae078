import { markExpected, replaceMessage } from "../../bridge.ts";

/** Any generator of effects. steps.ts has the exact type. */
type Steps<T, Request, Reply> = Generator<Request, T, Reply>;

const SYSTEM_ERRORS = {
  EPERM: [-1, "operation not permitted"],
  ENOENT: [-2, "no such file or directory"],
  EBADF: [-9, "bad file descriptor"],
  EACCES: [-13, "permission denied"],
  EEXIST: [-17, "file already exists"],
  ENOTDIR: [-20, "not a directory"],
  EISDIR: [-21, "illegal operation on a directory"],
  EINVAL: [-22, "invalid argument"],
  EROFS: [-30, "read-only file system"],
  ELOOP: [-40, "too many symbolic links encountered"],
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
export function* asSyscall<T, Q, R>(
  steps: Steps<T, Q, R>,
  syscall: string,
  path: string,
  dest?: string,
): Steps<T, Q, R> {
  try {
    return yield* steps;
  } catch (error) {
    if (!(error instanceof Error) || !("syscall" in error) || !/^E[A-Z]+: /.test(error.message)) throw error;
    if ("isRefusal" in error) throw error; // Its message names the missing permission.
    const message = `${error.message.split(",", 1)[0]}, ${formatCall(syscall, path, dest)}`;
    throw Object.assign(replaceMessage(error, message), { syscall, path }, dest === undefined ? {} : { dest });
  }
}

/** Runs `steps`, and returns `undefined` if they fail with one of these codes. */
export function* ignoreErrors<T, Q, R>(codes: string[], steps: Steps<T, Q, R>): Steps<T | undefined, Q, R> {
  try {
    return yield* steps;
  } catch (error) {
    if (codes.includes(getErrorCode(error) as string)) return undefined;
    throw error;
  }
}

/** Refuses something that Node has and a plugin can't. */
export const unsupported = (message: string): Error => Object.assign(new Error(message), { code: "ENOTSUP" });

/** For a member that sandbox/unavailable.ts lists. Its advice is loaded only if it is called. */
export const refuseLazily = (module: string, member: string) => (): never => {
  throw (require("../unavailable.ts") as typeof import("../unavailable.ts")).unavailableError(module, member);
};
