import { type AgentRuntime, catchAsResult, type TaskJob, type TaskRunner } from "../../agent/runtime.ts";
import type { Result } from "../../base/errors.ts";
import type { Capability, Context } from "../../kernel/capability.ts";
import type { Driver } from "./driver.ts";
import { type LaunchContext, prepareLaunch, requireProgram } from "./locate.ts";
import type { AcpOptions } from "./options.ts";
import type { AgentSpec } from "./settings.ts";

/** Returns the path of the agent's program. Throws, saying what to install, if any part is missing. */
export function requireInstalled(spec: AgentSpec, context: LaunchContext): string {
  const { argv, env } = prepareLaunch(spec, context);
  if (spec.isPi) requireProgram(env.PI_ACP_PI_COMMAND ?? "pi", spec, { ...context, env });
  return argv[0];
}

function createRuntime(ctx: Context, spec: AgentSpec, options: AcpOptions): AgentRuntime & TaskRunner {
  const { ask, tools } = options;
  const name = `runtime:${spec.name}`;
  const self = { name, ctx: ctx.scope(name), ask, allows: (tool: string) => tools?.includes(tool) ?? true };
  let loading: Promise<Driver> | undefined;
  let driver: Driver | undefined;
  ctx.defer(async () => (await loading)?.[Symbol.asyncDispose]());
  const loadDriver = (): Promise<Driver> =>
    (loading ??= import("./driver.ts").then(({ Driver }) => (driver = new Driver(spec, options, self))));
  async function task({ prompt, signal, agent, ...job }: TaskJob, model: string | undefined): Promise<Result> {
    await using own = new (await import("./driver.ts")).Driver(spec, options, { ...job, name: agent, agent });
    return await own.prompt(prompt, { signal, model });
  }
  const followUp = (text: string): boolean => driver?.guard.deliver(text, "follow_up") ?? false;
  return {
    name: spec.name,
    prompt: (text, given) => catchAsResult("runtime_failed", async () => (await loadDriver()).prompt(text, given)),
    runTask: (job, model) => catchAsResult("runtime_failed", () => task(job, model)),
    controls: {
      describeModel: async () => requireInstalled(spec, options) && `${spec.name} (another agent)`,
      steer: followUp, // ACP can't add to a running turn, so steering becomes a follow-up.
      followUp,
      openSession: async (id) => (await loadDriver()).openSession(id),
    },
  };
}

/** Provides agents that speak the Agent Client Protocol (ACP) as runtimes. Nothing is loaded until a prompt. */
export const acp = (options: AcpOptions): Capability => ({
  name: "acp",
  setup(ctx) {
    for (const spec of options.agents) ctx.runtime(createRuntime(ctx, spec, options));
  },
});
