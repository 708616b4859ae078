// What a person can do to the agent's conversation between prompts. Each rejects with `busy` while one runs.
import { type Compacted, getControls, type SessionView } from "../../agent/runtime.ts";
import type { App } from "../app.ts";

export type { Past } from "../../agent/sessions/past.ts";
export type { Compacted };

/** The session that the next prompt goes to, and what is in it. It may be asked at any time. */
export const conversationOf = (app: App): Promise<SessionView> => app.run(() => getControls(app.runtime).readSession());

/** Resolves to the model's label. The conversation goes on with it. */
export const useModel = (app: App, model: string): Promise<string> =>
  app.run(() => getControls(app.runtime).useModel(model));

/** Leaves this session for the one with that id, or for a new one. */
export const openSession = (app: App, id: string | undefined): Promise<void> =>
  app.run(() => getControls(app.runtime).openSession(id));

export const compact = (app: App, signal?: AbortSignal): Promise<Compacted> =>
  app.run((stop) => getControls(app.runtime).compact(stop), signal);
