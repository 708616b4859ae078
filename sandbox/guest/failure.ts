import { MAX } from "../limits.ts";
import type { End } from "../protocol.ts";
import { isFromBroker } from "./bridge.ts";
import { ToolError } from "./plugin.ts";

const clip = (text: unknown): string => String(text).slice(0, MAX.errorChars);

/** The end of the stack: a long message at its start would push the frames out. */
const framesOf = (error: Error): string => String(error.stack).slice(-MAX.errorChars);

/** Formats whatever was thrown. Doing so can run the plugin's getters, which is why it happens in the isolate. */
export function describe(thrown: unknown): End {
  try {
    if (!(thrown instanceof Error)) {
      const text = typeof thrown === "object" ? JSON.stringify(thrown) : String(thrown);
      return { status: isFromBroker(thrown) ? "error" : "crash", message: clip(`Thrown, and not an Error: ${text}`) };
    }
    const { name, message, code, cause } = thrown as Error & { code?: unknown };
    if (thrown instanceof ToolError) return { status: "error", code: "tool_error", message: clip(message) };
    const stack = framesOf(thrown);
    const because = cause instanceof Error ? ` (${cause.message})` : "";
    if (isFromBroker(thrown)) return { status: "error", code: clip(code), message: clip(message + because), stack };
    if (name === "InvalidPlugin") return { status: "crash", code: clip(code), message: clip(message), stack };
    if (name === "RangeError" && message === "Array buffer allocation failed") {
      return { status: "crash", code: "memory", stack };
    }
    return { status: "crash", message: clip(`${name}: ${message}${because}`), stack };
  } catch {
    return { status: "crash", message: "Something was thrown that can't be described." };
  }
}
