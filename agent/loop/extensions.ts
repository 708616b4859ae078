// How other capabilities add to rho's own agent, beyond the tools that they register with the kernel.
import type { Context } from "../../kernel/capability.ts";

/** Whatever text a method returns is sent to the model. */
export interface LoopExtension {
  /** A section of the system prompt. */
  instructions?: string;
  /** Runs before each prompt but the first, with the time of the model's last reply. */
  beforePrompt?(lastReplyAt: number): Promise<string | undefined>;
  /** Runs after each batch of calls, a sub-agent's too, with the names of the tools that succeeded. */
  afterTools?(tools: string[], signal: AbortSignal): Promise<string | undefined>;
  /** Runs when the agent, but not a sub-agent, would stop. Text keeps the run going, and a throw fails it. */
  beforeEnd?(signal: AbortSignal): Promise<string | undefined>;
}

/** Adds an extension for as long as the capability that `ctx` belongs to is loaded. */
export function extendLoop(ctx: Context, extensions: Set<LoopExtension>, extension: LoopExtension): void {
  extensions.add(extension);
  ctx.defer(() => void extensions.delete(extension));
}

/** Runs the extensions one at a time, in the order added, and joins their texts. */
export async function runExtensions(
  extensions: Iterable<LoopExtension> | undefined,
  run: (extension: LoopExtension) => Promise<string | undefined> | undefined,
): Promise<string> {
  const texts: (string | undefined)[] = [];
  for (const extension of extensions ?? []) texts.push(await run(extension));
  return texts.filter(Boolean).join("\n\n");
}
