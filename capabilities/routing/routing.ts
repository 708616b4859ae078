import { BusyGuard } from "../../agent/busy-guard.ts";
import type {} from "../../agent/events.ts";
import {
  type AgentPromptOptions,
  type AgentRuntime,
  catchAsResult,
  getControls,
  isAgentRuntime,
  isTaskRunner,
  type TaskJob,
  type TaskRunner,
} from "../../agent/runtime.ts";
import { type Result, RhoError } from "../../base/errors.ts";
import type { Capability, Context, Runtime } from "../../kernel/capability.ts";
import { describeTarget, findRoute, isFor, type NumberedRoute, OWN, type Target } from "./routes.ts";

declare module "../../kernel/events.ts" {
  interface Events {
    /** `route` counts from 1. `agent` is the sub-agent's id if a task was routed, and absent for a prompt. */
    "route.chosen": { route: number; to: string; agent?: string };
  }
}

export interface RoutingOptions {
  /** Where a prompt goes if no route matches it. */
  usual: Target;
  /** `usual` came from a command-line flag, so prompts ignore the routes. Tasks still follow them. */
  isFixed: boolean;
  routes: NumberedRoute[];
}

/** The error codes that a fallback can't fix. */
const FINAL = ["cancelled", "busy", "invalid_input", "audit_failed"];

const findRuntime = (ctx: Context, { runtime = OWN }: Target): Runtime | undefined =>
  ctx.runtimes().find(({ name }) => name === runtime);

function requireRuntime(ctx: Context, target: Target): Runtime {
  const found = findRuntime(ctx, target);
  if (found) return found;
  throw new RhoError("no_runtime", {
    problem: `No capability provides the runtime "${target.runtime ?? OWN}".`,
    remedy: 'Add "acp" and "pi-runtime" to the capabilities in your settings.',
  });
}

function runTask(runtime: Runtime, job: TaskJob, model: string | undefined): Promise<Result> {
  if (runtime.name === OWN) return job.run(model);
  if (isTaskRunner(runtime)) return runtime.runTask(job, model);
  throw new RhoError("no_runtime", { problem: `The runtime "${runtime.name}" takes no tasks.` });
}

/** Tries a route's target. If that fails before it can have changed anything, tries the fallback. Never rejects. */
async function follow(
  ctx: Context,
  route: Partial<NumberedRoute>,
  run: (runtime: Runtime, model: string | undefined) => Promise<Result>,
  { signal, agent }: { signal?: AbortSignal; agent?: string },
): Promise<Result> {
  const by = agent === undefined ? {} : { agent };
  const attempt = (target: Target): Promise<Result> =>
    catchAsResult("internal", () => run(requireRuntime(ctx, target), target.model));
  const { number, fallback } = route;
  if (number) ctx.emit("route.chosen", { route: number, to: describeTarget(route), ...by });
  if (!fallback) return attempt(route);

  let [hasCalled, discarded] = [false, false];
  using _calls = ctx.on("tool.start", ({ origin }) => {
    hasCalled ||= agent ? origin.kind === "agent" && origin.name === agent : origin.kind !== "user";
  });
  using _deltas = ctx.on("agent.delta", (event) => (discarded ||= event.agent === agent));
  const result = await attempt(route);
  if (result.ok || signal?.aborted || FINAL.includes(result.error.code)) return result;
  const { error } = result;
  const model = describeTarget(fallback);
  // `runtime_failed` can mean that the agent crashed, perhaps after changing files without reporting a call.
  if (hasCalled || error.code === "runtime_failed") {
    const why = `It was not run again on ${model}, since ${describeTarget(route)} may already have changed things.`;
    return { ok: false, error: { ...error, message: `${error.message}\n${why}` } };
  }
  ctx.emit("agent.retry", { reason: "fallback", model, delayMs: 0, discarded, error, ...by });
  return await attempt(fallback);
}

/** Sends prompts and tasks to a runtime or a model, by the user's routes. If none applies, it registers nothing. */
export const routing = ({ usual, isFixed, routes }: RoutingOptions): Capability => ({
  name: "routing",
  setup(ctx) {
    if ((usual.runtime ?? OWN) === OWN && routes.length === 0) return;
    const guard = new BusyGuard();
    /** The runtime that took the latest prompt. */
    let active: Runtime | undefined;
    const main = findRuntime(ctx, usual);
    const others = ctx
      .runtimes()
      .filter((runtime) => runtime !== main)
      .filter(isAgentRuntime);
    const isRouted = !isFixed && routes.some((route) => isFor(route, "prompt"));
    const runtime: AgentRuntime & TaskRunner = {
      name: `${usual.runtime ?? OWN} (routed)`,
      prompt(text, given) {
        const route = (!isFixed && findRoute(routes, "prompt", text)) || usual;
        const run = (chosen: Runtime, model: string | undefined): Promise<Result> => {
          const options: AgentPromptOptions = { ...given, model };
          active = chosen;
          return chosen.prompt(text, options);
        };
        return catchAsResult("internal", () => guard.run(() => follow(ctx, route, run, given)));
      },
      runTask: (job) =>
        follow(ctx, findRoute(routes, "task", job.subject) ?? {}, (chosen, model) => runTask(chosen, job, model), job),
      controls: {
        ...getControls(main), // Changing the model, compacting and the like go to the usual runtime.
        ...(isRouted && { describeModel: async () => "chosen by your routes" }),
        steer: (text) => getControls(active).steer(text),
        followUp: (text) => getControls(active).followUp(text),
        async openSession(id) {
          if (main) await getControls(main).openSession(id);
          for (const { controls } of others) await controls.openSession?.(undefined);
        },
      },
    };
    ctx.runtime(runtime);
  },
});
