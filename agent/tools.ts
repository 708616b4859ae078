import type { AgentTool } from "@earendil-works/pi-agent-core";
import type { ToolCall } from "@earendil-works/pi-ai";
import type { Context } from "../kernel/capability.ts";
import type { Result } from "../kernel/errors.ts";
import { unlessAborted } from "./abort.ts";
import { type Redact, redactJson } from "./redact.ts";

export const MAX_RESULT_CHARS = 50_000;

const ABANDONED: Result = {
  ok: false,
  error: { code: "cancelled", message: "The agent was stopped before this call ended. It may still take effect." },
};

/**
 * What pi's loop runs for one reply: a stand-in for each tool that the reply names, known or not, which hands the
 * input to the kernel untouched. pi would validate and coerce against a real schema, in the host, where a plugin's
 * `pattern` can run for ever.
 */
export function standIns(ctx: Context, calls: ToolCall[], redact: Redact | undefined): AgentTool[] {
  // pi answers a call whose arguments didn't parse by itself. This way the kernel refuses it, on the record.
  const unparsed = new Map<string, unknown>();
  for (const call of calls) {
    if (call.argumentsError) unparsed.set(call.id, notJson(call.argumentsError));
    delete call.argumentsError;
  }
  return calls.map(({ name }) => ({
    name,
    label: name,
    description: "",
    parameters: {},
    async execute(id, input, signal) {
      const result = (await unlessAborted(ctx.call(name, unparsed.get(id) ?? input, { signal }), signal)) ?? ABANDONED;
      return { content: [{ type: "text", text: textOf(result, redact) }], details: undefined, isError: !result.ok };
    },
  }));
}

const notJson = (reason: string): object => ({
  toJSON(): never {
    throw new Error(reason);
  },
});

/** Redacts first: a cut could leave the start of a secret, which no longer matches. */
function textOf(result: Result, redact: Redact | undefined): string {
  const plain = result.ok ? result.output : `${result.error.code}: ${result.error.message}`;
  const value = redact ? redactJson(plain, redact) : plain;
  const text = typeof value === "string" ? value : JSON.stringify(value);
  if (text.length <= MAX_RESULT_CHARS) return text;
  const kept = text.slice(0, MAX_RESULT_CHARS).toWellFormed();
  return `${kept}\n[Cut: these are the first ${MAX_RESULT_CHARS} of ${text.length} characters.]`;
}
