// The two ways in which Node's process ends early, as they end a call: an uncaught error, and `process.exit`.
import { loop } from "../../timers.ts";

const failCall = loop.onUncaught;
const loadProcess = (): NodeJS.Process => require("node:process");

/** The call has failed by the time this throws, so catching the error doesn't undo the exit. */
export function exit(code?: number | string): never {
  const process = loadProcess();
  const status = Number(code ?? process.exitCode ?? 0);
  const error = new Error(
    `process.exit(${status}) ended the call without a result. Return, or throw a ToolError. If a package called it, use the package's API and not its command line.`,
  );
  failCall(error);
  throw error;
}

/** Passes each uncaught error to the plugin's own handlers, if it has any. Returns the members of `process` for that. */
export function catchUncaught(): object {
  let capture: ((error: unknown) => void) | null = null;
  loop.onUncaught = (error) => {
    const process: NodeJS.EventEmitter = loadProcess();
    try {
      process.emit("uncaughtExceptionMonitor", error, "uncaughtException");
      if (capture) capture(error);
      else if (!process.emit("uncaughtException", error, "uncaughtException")) failCall(error);
    } catch (second) {
      failCall(second);
    }
  };
  return {
    hasUncaughtExceptionCaptureCallback: (): boolean => capture !== null,
    setUncaughtExceptionCaptureCallback(callback: typeof capture): void {
      capture = callback;
    },
  };
}
