// Declares one of rho's own tools. The type of its input is derived from its TypeBox schema.
import type { Static, TSchema } from "typebox";
import { BUILT_IN_TOOLS, type BuiltInToolName } from "../kernel/built-in-tools.ts";
import type { Call, Tool } from "../kernel/capability.ts";

export interface BuiltInTool<Schema extends TSchema> {
  name: BuiltInToolName;
  description: string;
  parameters: Schema;
  /** How long the agent's loop lets the tool run. */
  timeoutMs?: number;
  run(input: Static<Schema>, call: Call): unknown;
}

/** Completes a tool with the hints from its entry in kernel/built-in-tools.ts. */
export function builtInTool<Schema extends TSchema>({ timeoutMs, ...tool }: BuiltInTool<Schema>): Tool<never> {
  const { powers, shownBy: _, ...hints } = BUILT_IN_TOOLS.get(tool.name) ?? {};
  return { ...tool, hints: { runsPrograms: false, ...hints, timeoutMs }, topLevelOnly: !powers };
}
