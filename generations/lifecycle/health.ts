// Pure rules for a build's health: probation, becoming proven, and pauses after crashes.
export const SUCCESSES_TO_PROVE = 10;
export const CRASHES_TO_REVERT = 3;
const CRASHES_TO_PAUSE = 5;
const PAUSE_MINUTES = [1, 5];
const LONGEST_PAUSE_MINUTES = 30;

interface Probation {
  state: "probation";
  successes: number;
  crashes: number;
  /** How many of the crashes also happened when the call was replayed against the earlier build. */
  shared?: number;
  inARow?: number;
}

/** For a proven build, `crashes` counts only consecutive ones. If `retryAt` is set, calls are refused until then. */
export type Health = (Probation | { state: "proven"; crashes: number }) & { retryAt?: number };

export const NEW: Health = { state: "probation", successes: 0, crashes: 0 };
export const PROVEN: Health = { state: "proven", crashes: 0 };

/**
 * How a call ended. `toolError` means that the plugin threw a ToolError, which isn't a success, but resets
 * `crashesInARow`. `load` means that the build failed to load.
 */
export type Verdict = "success" | "toolError" | "crash" | "load";

/** Whether reverting would help with a crash. `maybe better` includes an earlier build that couldn't be tried. */
export type Fallback = "none" | "crashes too" | "maybe better";

export const isWaiting = ({ retryAt }: Health, now: number): boolean => retryAt !== undefined && now < retryAt;

export const crashesInARow = (health: Health): number =>
  health.state === "proven" ? health.crashes : (health.inARow ?? 0);

function pauseAfter(inARow: number, now: number): Pick<Health, "retryAt"> {
  if (inARow < CRASHES_TO_PAUSE) return {};
  return { retryAt: now + (PAUSE_MINUTES[inARow - CRASHES_TO_PAUSE] ?? LONGEST_PAUSE_MINUTES) * 60_000 };
}

/** Returns the same object when nothing changes, which lets the caller skip a write. */
export function afterCall(health: Health, verdict: Verdict, now: number, fallback: Fallback): Health | "reverted" {
  if (isWaiting(health, now)) return health; // This call began before the pause.
  if (verdict === "success" || verdict === "toolError") {
    if (health.state === "proven") return health.crashes === 0 ? health : PROVEN;
    const { inARow, retryAt: _, ...rest } = health;
    if (verdict === "toolError") return inARow ? rest : health;
    return health.successes + 1 < SUCCESSES_TO_PROVE ? { ...rest, successes: health.successes + 1 } : PROVEN;
  }
  const inARow = crashesInARow(health) + 1;
  if (health.state === "proven") return { state: "proven", crashes: inARow, ...pauseAfter(inARow, now) };

  const crashes = health.crashes + 1;
  const shared = (health.shared ?? 0) + Number(fallback === "crashes too");
  // The third crash reverts the build, unless the earlier build crashes on all three calls too. From then on, it takes
  // three crashes that the earlier build doesn't have.
  const own = crashes - shared;
  const hasFailed = own >= CRASHES_TO_REVERT || (crashes === CRASHES_TO_REVERT && own > 0);
  if (fallback !== "none" && (hasFailed || (verdict === "load" && fallback === "maybe better"))) return "reverted";
  return { ...health, crashes, shared, inARow, ...pauseAfter(inARow, now) };
}
