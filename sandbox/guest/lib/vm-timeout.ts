// The `timeout` of node:vm. The worker calls back into the guest, and interrupts that inner call.
import { retireIsolate } from "../bridge.ts";
import { loop } from "../timers.ts";
import { answerNative, nativeModule } from "./native.ts";
import { invalidType } from "./shared/errors.ts";

const worker = nativeModule<typeof import("../../worker/native/vm.ts").createVm>("vm");

export function runWithTimeout(work: () => unknown, timeoutMs: unknown): unknown {
  if (typeof timeoutMs !== "number") throw invalidType("options.timeout", "of type number", timeoutMs);
  if (timeoutMs === 0 || timeoutMs >>> 0 !== timeoutMs) {
    const message = `The value of "options.timeout" is out of range. It must be an integer >= 1 && <= 4294967295. Received ${timeoutMs}`;
    throw Object.assign(new RangeError(message), { code: "ERR_OUT_OF_RANGE" });
  }
  // The result and the error stay in the guest, since crossing would copy them.
  const outcome: { value?: unknown; error?: unknown } = {};
  answerNative("vm", () => {
    try {
      outcome.value = work();
    } catch (error) {
      outcome.error = error;
    }
  });
  const { context } = loop;
  if (!worker.runWithin(timeoutMs)) {
    // No `finally` ran, so a module that the script was loading or using may be left halfway.
    loop.context = context;
    retireIsolate();
    const message = `Script execution timed out after ${timeoutMs}ms`;
    throw Object.assign(new Error(message), { code: "ERR_SCRIPT_EXECUTION_TIMEOUT" });
  }
  if ("error" in outcome) throw outcome.error;
  return outcome.value;
}
