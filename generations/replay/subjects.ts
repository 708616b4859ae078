// The parts of a plugin that are recorded and replayed: its tools, its gates and its subscribers.
import type { Declaration } from "../../sandbox/build.ts";
import type { Job } from "../../sandbox/protocol.ts";
import type { Subject } from "./report.ts";

/** A plugin's gates on one tool are one subject, since they reach one decision. So are its subscribers to one event. */
export function listSubjects({ tools, gates, subscriptions }: Declaration): Subject[] {
  const [gated, events] = [
    new Set(gates.flatMap(({ tools }) => tools)),
    new Set(subscriptions.map(({ type }) => type)),
  ];
  return [
    ...tools.map(({ name }): Subject => ({ kind: "tool", tool: name })),
    ...[...gated].map((tool): Subject => ({ kind: "gate", tool })),
    ...[...events].map((tool): Subject => ({ kind: "subscriber", tool })),
  ];
}

/** Lists the jobs that a build runs for a subject, in order. */
export function listJobs({ tools, gates, subscriptions }: Declaration, { kind, tool }: Subject): Job[] {
  if (kind === "tool") return tools.some(({ name }) => name === tool) ? [{ type: "tool", name: tool }] : [];
  if (kind === "gate")
    return gates.flatMap(({ tools }, index) => (tools.includes(tool) ? { type: "gate", index } : []));
  return subscriptions.flatMap(({ type }, index) => (type === tool ? { type: "event", index } : []));
}

/** The name under which a subject's records are stored. A tool's name has no space, so these never clash. */
export const toStoredName = ({ kind, tool }: Subject): string =>
  kind === "tool" ? tool : `${kind} ${kind === "gate" ? "on" : "to"} ${tool}`;

export function parseStoredName(name: string): Subject {
  const [, kind, tool = name] = /^(gate|subscriber) \w+ (.*)$/s.exec(name) ?? [];
  return { kind: (kind as Subject["kind"] | undefined) ?? "tool", tool };
}
