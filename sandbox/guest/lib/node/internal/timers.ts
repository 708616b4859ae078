// What Node's sockets use of its timers.
import { setTimeout } from "../../../timers.ts";

const { validateNumber } = require("node/internal/validators") as {
  validateNumber(value: unknown, name: string, min?: number, max?: number): void;
};

const MAX_DELAY_MS = 2 ** 31 - 1;

export const kTimeout: symbol = Symbol("timeout");

export const setUnrefTimeout = (callback: () => void, delayMs: number): unknown =>
  setTimeout(callback, delayMs).unref();

export function getTimerDuration(delayMs: number, name: string): number {
  validateNumber(delayMs, name, 0, Number.MAX_VALUE);
  return Math.min(delayMs, MAX_DELAY_MS);
}
