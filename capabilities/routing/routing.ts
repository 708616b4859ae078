import { BusyGuard } from "../../agent/busy-guard.ts";
import type {} from "../../agent/events.ts";
import {
  type AgentPromptOptions,
  type AgentRuntime,
  getControls,
  isAgentRuntime,
  isTaskRunner,
  type TaskJob,
  type TaskRunner,
} from "../../agent/runtime.ts";
import { type Result, RhoError, toFailure } from "../../base/errors.ts";
import type { Capability, Context, Runtime } from "../../kernel/capability.ts";
import { describeTarget, findRoute, isFor, type NumberedRoute, OWN, type Target } from "./routes.ts";

declare module "../../kernel/events.ts" {
  interface Events {
    /** `route` counts from 1. `agent` is the sub-agent, if it is a task that was routed. */
    "route.chosen": { route: number; to: string; agent?: string };
  }
}

export interface RoutingOptions {
  /** For a prompt that no route takes. */
  usual: Target;
  /** A flag named it, so no route takes a prompt. */
  isFixed: boolean;
  routes: NumberedRoute[];
}

/** A fallback would fix none of these. */
const FINAL = ["cancelled", "busy", "invalid_input", "audit_failed"];

/** Stands before the other runtimes, and hands each prompt and task to one of them. */
class Router {
  readonly #ctx: Context;
  readonly #options: RoutingOptions;
  /** The runtime that has the latest prompt. */
  active: Runtime | undefined;
  readonly #guard = new BusyGuard();

  constructor(ctx: Context, options: RoutingOptions) {
    this.#ctx = ctx;
    this.#options = options;
  }

  find({ runtime = OWN }: Target): Runtime | undefined {
    return this.#ctx.runtimes().find(({ name }) => name === runtime);
  }

  #require(target: Target): Runtime {
    const found = this.find(target);
    if (found) return found;
    throw new RhoError("no_runtime", {
      problem: `No capability provides the runtime "${target.runtime ?? OWN}".`,
      remedy: 'Add "acp" and "pi-runtime" to the capabilities in your settings.',
    });
  }

  async prompt(text: string, given: AgentPromptOptions): Promise<Result> {
    const { usual, isFixed, routes } = this.#options;
    const attempt = (target: Target): Promise<Result> => {
      const options: AgentPromptOptions = { ...given, model: target.model };
      this.active = this.#require(target);
      return this.active.prompt(text, options);
    };
    const route = (!isFixed && findRoute(routes, "prompt", text)) || usual;
    try {
      return await this.#guard.run(() => this.#follow(route, attempt, given.signal));
    } catch (thrown) {
      return { ok: false, error: toFailure(thrown, "internal") };
    }
  }

  runTask(job: TaskJob): Promise<Result> {
    const attempt = (target: Target): Promise<Result> => {
      const runtime = this.#require(target);
      if (runtime.name === OWN) return job.run(target.model);
      if (isTaskRunner(runtime)) return runtime.runTask(job, target.model);
      throw new RhoError("no_runtime", { problem: `The runtime "${runtime.name}" takes no tasks.` });
    };
    return this.#follow(findRoute(this.#options.routes, "task", job.subject) ?? {}, attempt, job.signal, job.agent);
  }

  /** Never rejects. The fallback gets only work of which nothing can have been done. */
  async #follow(
    route: Partial<NumberedRoute>,
    attempt: (target: Target) => Promise<Result>,
    signal: AbortSignal | undefined,
    agent?: string,
  ): Promise<Result> {
    const by = agent === undefined ? {} : { agent };
    const tried = (target: Target): Promise<Result> =>
      Promise.try(attempt, target).catch((error) => ({ ok: false, error: toFailure(error, "internal") }));
    const { number, fallback } = route;
    if (number) this.#ctx.emit("route.chosen", { route: number, to: describeTarget(route), ...by });
    if (!fallback) return tried(route);

    let [hasCalled, hasSpoken] = [false, false];
    using _watching = this.#ctx.on("*", (event) => {
      if (event.type === "tool.start") hasCalled ||= agent ? event.caller === agent : event.caller !== "user";
      if (event.type === "agent.delta") hasSpoken ||= event.agent === agent;
    });
    const result = await tried(route);
    if (result.ok || signal?.aborted || FINAL.includes(result.error.code)) return result;
    const { error } = result;
    // An agent that was lost may have done what it had no time to report.
    if (hasCalled || error.code === "runtime_failed") {
      const why = `It was not run again on ${describeTarget(fallback)}, since ${describeTarget(route)} may already have changed things.`;
      return { ok: false, error: { ...error, message: `${error.message}\n${why}` } };
    }
    const retry = {
      reason: "fallback",
      model: describeTarget(fallback),
      delayMs: 0,
      discarded: hasSpoken,
      error,
    } as const;
    this.#ctx.emit("agent.retry", { ...retry, ...by });
    return await tried(fallback);
  }
}

/** Sends prompts and tasks to a runtime or a model, by the user's rules. With none to follow, it provides nothing. */
export const routing = (options: RoutingOptions): Capability => ({
  name: "routing",
  setup(ctx) {
    const { usual, isFixed, routes } = options;
    if ((usual.runtime ?? OWN) === OWN && routes.length === 0) return;
    const router = new Router(ctx, options);
    const main = router.find(usual);
    const others = ctx
      .runtimes()
      .filter((runtime) => runtime !== main)
      .filter(isAgentRuntime);
    const isRouted = !isFixed && routes.some((route) => isFor(route, "prompt"));
    const runtime: AgentRuntime & TaskRunner = {
      name: `${usual.runtime ?? OWN} (routed)`,
      prompt: (text, given) => router.prompt(text, given),
      runTask: (job) => router.runTask(job),
      controls: {
        ...getControls(main), // What a person does between prompts is done to the usual runtime.
        ...(isRouted && { describeModel: async () => "chosen by your routes" }),
        steer: (text) => getControls(router.active).steer(text),
        followUp: (text) => getControls(router.active).followUp(text),
        async openSession(id) {
          if (main) await getControls(main).openSession(id);
          for (const { controls } of others) await controls.openSession?.(undefined);
        },
      },
    };
    ctx.runtime(runtime);
  },
});
