export const SUCCESSES_TO_PROVE = 10;
export const CRASHES_TO_REVERT = 3;
export const CRASHES_TO_PAUSE = 5;
const PAUSE_MINUTES = [1, 5];
const LONGEST_PAUSE_MINUTES = 30;

export type Health =
  | { state: "probation"; successes: number; crashes: number }
  /** `crashes` counts those in a row. While `retryAt` is set, the build is paused. */
  | { state: "proven"; crashes: number; retryAt?: number };

export const NEW: Health = { state: "probation", successes: 0, crashes: 0 };
export const PROVEN: Health = { state: "proven", crashes: 0 };

/** How a call ended. An `answer` is a ToolError: it proves nothing, and it ends a row of crashes. */
export type Verdict = "success" | "answer" | "crash" | "load";

export const isWaiting = (health: Health, now: number): boolean =>
  health.state === "proven" && health.retryAt !== undefined && now < health.retryAt;

/** Returns the same object when nothing changes, which lets the caller skip a write. */
export function afterCall(health: Health, verdict: Verdict, now: number): Health | "reverted" {
  const crashed = verdict === "crash" || verdict === "load";
  if (health.state === "probation") {
    const { successes, crashes } = health;
    if (verdict === "answer") return health;
    if (!crashed) return successes + 1 < SUCCESSES_TO_PROVE ? { ...health, successes: successes + 1 } : PROVEN;
    return verdict === "crash" && crashes + 1 < CRASHES_TO_REVERT ? { ...health, crashes: crashes + 1 } : "reverted";
  }
  if (isWaiting(health, now)) return health; // This call began before the pause.
  if (!crashed) return health.crashes === 0 ? health : PROVEN;
  const crashes = health.crashes + 1;
  if (crashes < CRASHES_TO_PAUSE) return { state: "proven", crashes };
  const minutes = PAUSE_MINUTES[crashes - CRASHES_TO_PAUSE] ?? LONGEST_PAUSE_MINUTES;
  return { state: "proven", crashes, retryAt: now + minutes * 60_000 };
}
