// What a native module is: a table of functions that a guest may call in its worker process.
import type { HeapStatistics } from "isolated-vm";

/**
 * Boundary: guest -> worker. Every argument is a copy that the plugin chose, so each function checks its own, or hands
 * them to a public function of Node's that does. A result must be plain data: primitives, bytes, arrays and objects.
 * A function may return a promise. The job then doesn't end until the promise has settled.
 */
export type NativeFunctions = Record<string, (...args: never[]) => unknown>;

export interface NativeContext {
  /** The isolate's memory limit. No argument or result may be larger. */
  memoryBytes: number;
  /**
   * Runs the function that the guest gave `answerNative` for `module`, and throws if that takes over `timeoutMs`.
   * Boundary: its result is the plugin's choice.
   */
  callGuest(module: string, message: string, timeoutMs?: number): unknown;
  /** The sizes of the isolate's heap, in bytes, under the names that node:v8 gives them. */
  readHeap(): HeapStatistics;
  /** Runs `free` when the isolate is disposed of. */
  onDispose(free: () => void): void;
  /** After each job, `isHeavy` says whether the module holds so much that the isolate should not be kept. */
  retireWhen(isHeavy: () => boolean): void;
}

/** Runs once for each isolate that uses the module, so whatever it holds belongs to that isolate alone. */
export type NativeModule = (context: NativeContext) => NativeFunctions;
