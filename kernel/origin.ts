// Who made a call, and which tools they may use.
import { denied } from "../base/errors.ts";

/** The part of an `Origin` that events and the audit log record. */
export interface OriginId {
  /** A `user` is a person or a program that uses rho. A `capability` is trusted code that acts for itself. */
  readonly kind: "user" | "agent" | "mcp" | "plugin" | "capability";
  /** For example a plugin's name, a sub-agent's id, or the name that an MCP client gives. */
  readonly name: string;
}

export interface Origin extends OriginId {
  /** Whether the origin may use this tool, directly or through a nested call. If absent, it may use any. */
  allows?(tool: string): boolean;
}

interface Chain {
  readonly origin: Origin;
  readonly parent?: Chain;
}

/** Throws unless every origin from this call up to the outermost allows the tool, so nesting can't widen access. */
export function requireAllowed(tool: string, call: Chain): void {
  for (let link: Chain | undefined = call; link; link = link.parent) {
    if (link.origin.allows?.(tool) ?? true) continue;
    const { kind, name } = call.origin;
    if (link.origin === call.origin) throw denied(`"${tool}" is not among your tools.`, "Use those you were given.");
    throw denied(
      `The ${kind} "${name}" called "${tool}", which is not among the tools of its caller, "${link.origin.name}".`,
      `Add "${tool}" to --tools, or to the \`tools\` of the task or consult that made the call.`,
    );
  }
}
