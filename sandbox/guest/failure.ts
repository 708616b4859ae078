import { MAX } from "../limits.ts";
import type { End } from "../protocol.ts";
import { advice, hiddenPaths, hooks, isExpected } from "./bridge.ts";
import { ToolError } from "./plugin.ts";

const clip = (text: unknown): string => String(text).slice(0, MAX.errorChars);

/** Keeps the end of the stack, because a long message at its start would leave no room for the frames. */
const clipStack = (error: Error): string => String(error.stack).slice(-MAX.errorChars);

/** Describes any thrown value. That can run the plugin's getters, which is why it is done inside the isolate. */
function describe(thrown: unknown): End {
  try {
    if (!(thrown instanceof Error)) {
      const text = typeof thrown === "object" ? JSON.stringify(thrown) : String(thrown);
      return { status: isExpected(thrown) ? "error" : "crash", message: clip(`Thrown, and not an Error: ${text}`) };
    }
    const { name, message, code, cause } = thrown as Error & { code?: unknown };
    if (thrown instanceof ToolError) return { status: "error", code: "tool_error", message: clip(message) };
    const stack = clipStack(thrown);
    const because = cause instanceof Error ? ` (${cause.message})` : "";
    if (isExpected(thrown)) return { status: "error", code: clip(code), message: clip(message + because), stack };
    if (name === "InvalidPlugin") return { status: "crash", code: clip(code), message: clip(message), stack };
    if (name === "RangeError" && message === "Array buffer allocation failed") {
      return { status: "crash", code: "memory", stack };
    }
    return { status: "crash", message: clip(`${name}: ${message}${because}`), stack };
  } catch {
    return { status: "crash", message: "Something was thrown that can't be described." };
  }
}

export function describeThrown(thrown: unknown): End {
  if (hooks.replaceFailure) return { ...describe(hooks.replaceFailure()), stack: undefined };
  const end = describe(thrown);
  const reasons = [...hiddenPaths].filter(([path]) => end.message?.includes(path)).map(([, reason]) => reason);
  const unsaid = [...advice, ...reasons.slice(-1)].filter((sentence) => end.message && !end.message.includes(sentence));
  return unsaid.length > 0 ? { ...end, message: [end.message, ...unsaid].join("\n") } : end;
}
