import type { LogLevel } from "../../protocol.ts";
import { cwd, log } from "../bridge.ts";
import { requireFunction } from "./shared/errors.ts";

// Packages tell Node from a browser by `versions.node`, `release` or the object's tag, so none of those is here.

export { cwd };
export const env: Record<string, string | undefined> = {};
export const argv: string[] = [];
export const execArgv: string[] = [];
/** On every host, so that a plugin behaves the same everywhere. */
export const platform = "linux";
export const arch = "x64";
export const pid = 1;
export const browser = true;
export const version = "v24.0.0";
export const versions: Record<string, string> = {};

export function nextTick(callback: (...args: unknown[]) => void, ...args: unknown[]): void {
  requireFunction("callback", callback);
  queueMicrotask(() => callback(...args));
}

export function hrtime([seconds, nanoseconds]: [number, number] = [0, 0]): [number, number] {
  const elapsedMs = Date.now() - seconds * 1000 - Math.round(nanoseconds / 1e6);
  return [Math.floor(elapsedMs / 1000), (elapsedMs % 1000) * 1e6];
}
hrtime.bigint = (): bigint => BigInt(Date.now()) * 1_000_000n;

export const emitWarning = (warning: unknown): void =>
  log("warn", warning instanceof Error ? String(warning) : `Warning: ${warning}`);

/** No event is ever emitted: a plugin sees no signal and no exit. */
function ignoreListener<T>(this: T): T {
  return this;
}
const listeners = { on: ignoreListener, once: ignoreListener, off: ignoreListener, removeListener: ignoreListener };
export const { on, once, off, removeListener } = listeners;

const output = (level: LogLevel) => ({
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
export const stdout = output("info");
export const stderr = output("error");

export const process = {
  ...listeners,
  browser,
  cwd,
  env,
  argv,
  execArgv,
  platform,
  arch,
  pid,
  version,
  versions,
  nextTick,
  hrtime,
  emitWarning,
  stdout,
  stderr,
};
export default process;
