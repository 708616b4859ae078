import { toError } from "../../base/errors.ts";
import type { Declaration, Runnable } from "../build.ts";
import type { Sandbox } from "../sandbox.ts";
import { requireShape } from "./declare.ts";
import { declareForExamples, runExamples } from "./examples.ts";
import { CompileError } from "./problem.ts";

/** A `FindExample` that finds nothing: `stillPasses` returns only a boolean, so its faults need no line. */
const nowhere = (): { file: string; line: number } => ({ file: "", line: 1 });

/**
 * Whether a stored bundle still loads, registers what it declared and passes its examples. It is not type-checked or
 * scanned again. Rejects only if the failure is not the plugin's fault, as when the sandbox can't start.
 */
export async function stillPasses(build: Runnable & { declaration: Declaration }, sandbox: Sandbox): Promise<boolean> {
  const outcome = await declareForExamples(build, sandbox);
  if (!outcome.ok && outcome.blame === "none") throw toError(outcome.error);
  if (!outcome.ok) return false;
  try {
    const registered = requireShape(outcome.output, nowhere);
    const { tools, gates, subscriptions } = build.declaration;
    return (
      tools.every(({ name }) => registered.tools.some((tool) => tool.name === name)) &&
      gates.length === registered.gates.length &&
      subscriptions.length === registered.subscriptions.length &&
      (await runExamples(registered, build, sandbox, nowhere)).faults.length === 0
    );
  } catch (error) {
    if (error instanceof CompileError) return false;
    throw error;
  }
}
