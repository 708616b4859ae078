// A descriptor reads more than it is asked for, so that a stream or a parser's small reads take few effects. What it
// holds is dropped when the call changes the file or has an effect of another kind, and after `FRESH_MS`.
import { cleanups, onOtherEffect } from "../../bridge.ts";
import { realNow } from "../../timers.ts";
import { FRESH_MS } from "./read-ahead.ts";

export interface Window {
  /** The file's absolute path. */
  path: string;
  start: number;
  bytes: Uint8Array;
  reachesEnd: boolean;
  readAt: number;
}

/** Past this, the oldest is dropped, so that many open files take little memory. */
const MAX_WINDOWS = 8;

const windows = new Map<number, Window>();
/** The paths of the reads that are on their way. A drop covers those too. */
const expected = new Map<number, string>();

/** With `path`, it drops only that file's. */
export function dropWindows(path?: string): void {
  for (const [fd, window] of windows) if (path === undefined || window.path === path) windows.delete(fd);
  for (const [fd, pending] of expected) if (path === undefined || pending === path) expected.delete(fd);
}

export const dropWindow = (fd: number): boolean => windows.delete(fd);

export function findWindow(fd: number, position: number): Window | undefined {
  const window = windows.get(fd);
  if (!window || position < window.start || realNow() - window.readAt > FRESH_MS) return undefined;
  return position < window.start + window.bytes.length + Number(window.reachesEnd) ? window : undefined;
}

const dropAll = (): void => dropWindows();

/** Call this before the read whose reply goes to `keepWindow`. */
export function expectWindow(fd: number, path: string): void {
  expected.set(fd, path);
  onOtherEffect.add(dropAll);
  cleanups.add(dropAll);
}

export function keepWindow(fd: number, window: Window): void {
  windows.delete(fd);
  if (expected.delete(fd)) windows.set(fd, window);
  if (windows.size > MAX_WINDOWS) windows.delete(windows.keys().next().value as number);
}
