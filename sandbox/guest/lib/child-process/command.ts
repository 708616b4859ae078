// Translates between Node's options and errors for a child process, and rho's.
import { constants } from "node:os";
import { addAdvice, markExpected } from "../../bridge.ts";

const { convertToValidSignal } = require("node/internal/util") as { convertToValidSignal(signal: unknown): number };

/** What Node's child_process.js makes of its arguments. */
export interface SpawnOptions {
  file: string;
  /** Starts with the program's name for itself. */
  args: string[];
  envPairs?: string[];
  cwd?: string | null;
  shell?: string | boolean | null;
  argv0?: string | null;
  uid?: number | null;
  gid?: number | null;
}

export const unsupported = (message: string): Error =>
  Object.assign(new Error(message), { code: "ERR_FEATURE_UNAVAILABLE_ON_PLATFORM" });

// Packages that run programs, such as execa, take it for granted that there is a PATH to add to. This one is inherited,
// so that `process.env` still lists nothing.
Object.setPrototypeOf(process.env, Object.defineProperty({}, "PATH", { value: "/usr/bin:/bin", writable: true }));

interface GuestCommand {
  program: string;
  args: string[];
  isShellLine: boolean;
  cwd: string | undefined;
  env: Record<string, string>;
}

export function toCommand({ file, args, envPairs = [], cwd, shell, argv0, uid, gid }: SpawnOptions): GuestCommand {
  if ((argv0 ?? file) !== file || (uid ?? gid ?? undefined) !== undefined)
    throw unsupported("A plugin can't choose a program's argv0, uid or gid. Leave the option out.");
  const variables = envPairs.map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]);
  const place = { cwd: cwd || undefined, env: Object.fromEntries(variables) };
  // Any other shell, such as bash, is a program that needs a grant of its own.
  if (shell && file === "/bin/sh") return { program: args[2] ?? "", args: [], isShellLine: true, ...place };
  return { program: file, args: args.slice(1), isShellLine: false, ...place };
}

export function toSignalName(signal: NodeJS.Signals | number): NodeJS.Signals {
  const number = convertToValidSignal(signal);
  return Object.entries(constants.signals).find(([, value]) => value === number)?.[0] as NodeJS.Signals;
}

export function createErrno(code: "ENOENT" | "ENOBUFS" | "ETIMEDOUT", call: string, options: SpawnOptions): Error {
  const { file, args } = options;
  const fields = {
    errno: -constants.errno[code],
    code,
    syscall: `${call} ${file}`,
    path: file,
    spawnargs: args.slice(1),
  };
  return markExpected(Object.assign(new Error(`${call} ${file} ${code}`), fields));
}

/** A missing program or cwd is Node's ENOENT. Other errors, such as `denied`, stay as they are. */
export function toSpawnError(thrown: unknown, call: string, options: SpawnOptions): unknown {
  const { code, message } = thrown as NodeJS.ErrnoException;
  if (code !== "exec_unavailable" && !(code === "invalid_input" && options.cwd)) return thrown;
  addAdvice(message);
  return createErrno("ENOENT", call, options);
}
