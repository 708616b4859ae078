import { errorMessage } from "../../base/errors.ts";
import type { Context } from "../../kernel/capability.ts";

declare module "../../kernel/events.ts" {
  interface Events {
    /** Something that a person should know about the project's settings, such as a hook that was skipped. */
    "project.warning": { message: string };
  }
}

export type Listeners = Pick<Context, "on">;

export interface EventService extends Listeners {
  /** Listeners that are all removed when the scope is disposed. */
  scope(): Listeners & AsyncDisposable;
  /** Reports a problem with the project's settings or state. */
  warn(message: string): void;
  /** Reports a failure of background work. `task` completes the sentence "Something failed while". */
  reportFailure(task: string, error: unknown): void;
}

export function createEventService(ctx: Context): EventService {
  return {
    on: ctx.on.bind(ctx),
    scope() {
      const scope = ctx.scope("listeners");
      return { on: scope.on.bind(scope), [Symbol.asyncDispose]: () => scope[Symbol.asyncDispose]() };
    },
    warn: (message) => ctx.emit("project.warning", { message }),
    reportFailure: (task, error) => ctx.emit("upkeep.failed", { task, message: errorMessage(error) }),
  };
}
