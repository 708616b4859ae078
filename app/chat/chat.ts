// What a person can do to the agent's conversation between prompts. Each rejects with `busy` while one runs.
import type { Compacted, Conversing } from "../../agent/events.ts";
import { RhoError } from "../../base/errors.ts";
import type { Runtime } from "../../kernel/capability.ts";
import type { App } from "../app.ts";

export type { Past } from "../../agent/sessions/past.ts";
export type { Compacted, Conversing };

function able<Name extends keyof Runtime>({ runtime }: App, name: Name, what: string): NonNullable<Runtime[Name]> {
  const method = runtime?.[name];
  if (method) return method;
  throw new RhoError("no_runtime", {
    problem: runtime ? `The runtime "${runtime.name}" can't ${what}.` : "There is no agent.",
  });
}

/** The session that the next prompt goes to, and what is in it. It may be asked at any time. */
export const conversationOf = (app: App): Promise<Conversing> =>
  app.run(() => able(app, "conversation", "show its past")());

/** Resolves to the model's label. The conversation goes on with it. */
export const useModel = (app: App, model: string): Promise<string> =>
  app.run(() => able(app, "useModel", "change its model")(model));

/** Leaves this session for the one with that id, or for a new one. */
export const openSession = (app: App, id: string | undefined): Promise<void> =>
  app.run(() => able(app, "openSession", "change its session")(id));

export const compact = (app: App, signal?: AbortSignal): Promise<Compacted> =>
  app.run((stop) => able(app, "compact", "compact its conversation")(stop), signal);
