import { errorCode } from "./errors.ts";
import { orUndefined } from "./fallback.ts";

/** Ignores every error, such as that the process has already ended. */
export const sendSignal = (pid: number, name: NodeJS.Signals): void => void orUndefined(() => process.kill(pid, name));

export function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "EPERM";
  }
}

/** Ends the process group that `leader` started, if anything is left of it. */
export const killGroup = (leader: number): void => sendSignal(-leader, "SIGKILL");
