// The `timeout` of node:vm. Only code outside an isolate can interrupt it.
import { errorMessage } from "../../../base/errors.ts";
import { TIMED_OUT } from "../../protocol.ts";
import { requireStackRoom } from "../stack.ts";
import type { NativeContext } from "./module.ts";

const MAX_TIMER_MS = 60_000;
const MAX_EARLY_TIMERS = 256;

let latestDeadline = 0;
let earlyTimers = 0;

/**
 * isolated-vm may start a thread for a timer that is due before an older one, and the thread sleeps until then even if
 * the script has ended. So this worker has a limited number of such timers, until all of its timers have passed.
 */
function reserveTimer(now: number, timeoutMs: number): boolean {
  if (now > latestDeadline) earlyTimers = 0;
  if (timeoutMs > MAX_TIMER_MS) return false;
  if (now + timeoutMs < latestDeadline) return ++earlyTimers <= MAX_EARLY_TIMERS;
  latestDeadline = now + timeoutMs;
  return true;
}

export const createVm = ({ callGuest }: NativeContext) => ({
  /** Has the guest run its script, and returns whether that ended in time. With no timer, only the call's limit stops it. */
  runWithin(untrustedMs: number): boolean {
    requireStackRoom();
    const [startedAt, timeoutMs] = [performance.now(), Math.max(1, Number(untrustedMs) >>> 0)];
    const hasTimer = reserveTimer(startedAt, timeoutMs);
    try {
      callGuest("vm", "", hasTimer ? timeoutMs : undefined);
      return hasTimer || performance.now() - startedAt <= timeoutMs;
    } catch (error) {
      if (errorMessage(error) === TIMED_OUT) return false;
      throw error;
    }
  },
});
