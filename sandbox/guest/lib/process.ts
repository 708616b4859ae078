import type { LogLevel } from "../../protocol.ts";
import { cwd, log } from "../bridge.ts";
import { nextTick } from "../timers.ts";

// The guest's `process`. Packages detect Node by `versions.node`, `release` or the tag `[object process]`. All three
// are left out, so that a package takes its browser path, which needs no native modules.

function hrtime([seconds, nanoseconds]: [number, number] = [0, 0]): [number, number] {
  const elapsedMs = Date.now() - seconds * 1000 - Math.round(nanoseconds / 1e6);
  return [Math.floor(elapsedMs / 1000), (elapsedMs % 1000) * 1e6];
}
hrtime.bigint = (): bigint => BigInt(Date.now()) * 1_000_000n;

const emitWarning = (warning: unknown): void =>
  log("warn", warning instanceof Error ? String(warning) : `Warning: ${warning}`);

/** Stands in for `on`, `off` and the like. They do nothing, because a plugin gets no signal or exit event. */
function ignoreListener<T>(this: T): T {
  return this;
}
const listeners = { on: ignoreListener, once: ignoreListener, off: ignoreListener, removeListener: ignoreListener };

const createLogStream = (level: LogLevel) => ({
  ...listeners,
  isTTY: false,
  emit: (): boolean => false,
  write(chunk: string | Uint8Array, ...rest: unknown[]): boolean {
    log(level, (typeof chunk === "string" ? chunk : new TextDecoder().decode(chunk)).replace(/\n$/, ""));
    const callback = rest.at(-1);
    if (typeof callback === "function") queueMicrotask(() => callback());
    return true;
  },
});

export const process = {
  ...listeners,
  browser: true,
  cwd,
  env: {},
  argv: [],
  execArgv: [],
  // These are fixed, so that a plugin behaves the same on every machine.
  platform: "linux",
  arch: "x64",
  pid: 1,
  version: "v24.0.0",
  versions: {},
  nextTick,
  hrtime,
  emitWarning,
  stdout: createLogStream("info"),
  stderr: createLogStream("error"),
};
export default process;
