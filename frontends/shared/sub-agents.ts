import type { Listeners } from "../../app/service/events.ts";
import type { CallHeader } from "../../kernel/events.ts";

/** Returns a function that names the sub-agent or consulted model that made a call, if one did. */
export function trackSubAgents(events: Listeners): (call: CallHeader) => string | undefined {
  const started = new Set<string>();
  for (const type of ["task.start", "consult.start"] as const) events.on(type, ({ agent }) => started.add(agent));
  return ({ origin }) => (origin.kind === "agent" && started.has(origin.name) ? origin.name : undefined);
}
