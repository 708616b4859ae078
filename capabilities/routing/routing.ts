import type {} from "../../agent/events.ts";
import type { Job } from "../../agent/loop/callers.ts";
import { type Result, RhoError, toFailure } from "../../base/errors.ts";
import type { Capability, Context, PromptOptions, Runtime } from "../../kernel/capability.ts";
import { isFor, type Numbered, nameOf, OWN, routeOf, type Target } from "./routes.ts";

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
  routes: Numbered[];
}

/** A fallback would mend none of these. */
const FINAL = ["cancelled", "busy", "invalid_input", "audit_failed"];

/** Stands before the other runtimes, and hands each prompt and task to one of them. */
class Router {
  readonly #ctx: Context;
  readonly #options: RoutingOptions;
  /** The one that has the running prompt. */
  active: Runtime | undefined;
  #isBusy = false;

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

  async prompt(text: string, given: PromptOptions): Promise<Result> {
    if (this.#isBusy) return { ok: false, error: { code: "busy", message: "The agent is still at work on a prompt." } };
    const { usual, isFixed, routes } = this.#options;
    const attempt = (target: Target): Promise<Result> => {
      this.active = this.#require(target);
      return this.active.prompt(text, { ...given, model: target.model });
    };
    this.#isBusy = true;
    const result = await this.#follow((!isFixed && routeOf(routes, "prompt", text)) || usual, attempt, given.signal);
    [this.#isBusy, this.active] = [false, undefined];
    return result;
  }

  task(job: Job): Promise<Result> {
    const attempt = (target: Target): Promise<Result> => {
      const runtime = this.#require(target);
      if (runtime.name === OWN) return job.run(target.model);
      if (runtime.task) return runtime.task(job, target.model);
      throw new RhoError("no_runtime", { problem: `The runtime "${runtime.name}" takes no tasks.` });
    };
    return this.#follow(routeOf(this.#options.routes, "task", job.subject) ?? {}, attempt, job.signal, job.agent);
  }

  /** Never rejects. The fallback gets only work of which nothing can have been done. */
  async #follow(
    route: Partial<Numbered>,
    attempt: (target: Target) => Promise<Result>,
    signal: AbortSignal | undefined,
    agent?: string,
  ): Promise<Result> {
    const by = agent === undefined ? {} : { agent };
    const tried = (target: Target): Promise<Result> =>
      Promise.try(attempt, target).catch((error) => ({ ok: false, error: toFailure(error, "internal") }));
    const { number, fallback } = route;
    if (number) this.#ctx.emit("route.chosen", { route: number, to: nameOf(route), ...by });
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
      const why = `It was not run again on ${nameOf(fallback)}, since ${nameOf(route)} may already have changed things.`;
      return { ok: false, error: { ...error, message: `${error.message}\n${why}` } };
    }
    const retry = { reason: "fallback", model: nameOf(fallback), delayMs: 0, discarded: hasSpoken, error } as const;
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
    const others = ctx.runtimes();
    const main = router.find(usual);
    const isRouted = !isFixed && routes.some((route) => isFor(route, "prompt"));
    ctx.runtime({
      ...main, // What a person does between prompts is done to that one.
      name: `${usual.runtime ?? OWN} (routed)`,
      ...(isRouted && { label: async () => "chosen by your routes" }),
      prompt: (text, given) => router.prompt(text, given),
      consult: router.find({})?.consult, // Models are asked by rho itself, whichever agent has the prompts.
      task: (job) => router.task(job),
      steer: (text) => router.active?.steer?.(text) ?? false,
      followUp: (text) => router.active?.followUp?.(text) ?? false,
      async openSession(id) {
        await main?.openSession?.(id);
        for (const other of others) if (other !== main) await other.openSession?.(undefined);
      },
    });
  },
});
