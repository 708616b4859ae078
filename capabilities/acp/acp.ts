import type { AgentRuntime, TaskJob, TaskRunner } from "../../agent/runtime.ts";
import { type Result, toFailure } from "../../base/errors.ts";
import type { Capability, Context } from "../../kernel/capability.ts";
import type { Driver } from "./driver.ts";
import { launchOf, type Place, programOf } from "./locate.ts";
import type { AcpOptions } from "./options.ts";
import type { Spec } from "./settings.ts";

/** Where the agent's program is. Throws, saying what to install, if any part of it is missing. */
export function installed(spec: Spec, place: Place): string {
  const { argv, env } = launchOf(spec, place);
  if (spec.isPi) programOf(env.PI_ACP_PI_COMMAND ?? "pi", spec, { ...place, env });
  return argv[0];
}

const failed = (thrown: unknown): Result => ({ ok: false, error: toFailure(thrown, "runtime_failed") });

function createRuntime(ctx: Context, spec: Spec, options: AcpOptions): AgentRuntime & TaskRunner {
  const { ask, tools } = options;
  const name = `runtime:${spec.name}`;
  const self = { name, ctx: ctx.scope(name), ask, allows: (tool: string) => tools?.includes(tool) ?? true };
  let loading: Promise<Driver> | undefined;
  let driver: Driver | undefined;
  ctx.defer(async () => (await loading)?.[Symbol.asyncDispose]());
  const loaded = (): Promise<Driver> =>
    (loading ??= import("./driver.ts").then(({ Driver }) => (driver = new Driver(spec, options, self))));
  async function task({ prompt, signal, agent, ...job }: TaskJob, model: string | undefined): Promise<Result> {
    await using own = new (await import("./driver.ts")).Driver(spec, options, { ...job, name: agent, agent });
    return await own.prompt(prompt, { signal, model });
  }
  const followUp = (text: string): boolean => driver?.guard.deliver(text, "follow_up") ?? false;
  return {
    name: spec.name,
    prompt: (text, given) =>
      loaded()
        .then((one) => one.prompt(text, given))
        .catch(failed),
    runTask: (job, model) => task(job, model).catch(failed),
    controls: {
      describeModel: async () => installed(spec, options) && `${spec.name} (another agent)`,
      steer: followUp, // The protocol has no way into a running turn, so steering waits for its end too.
      followUp,
      openSession: async (id) => (await loaded()).openSession(id),
    },
  };
}

/** Provides each of these agents as a runtime. None is started, and the protocol's library not loaded, before a prompt. */
export const acp = (options: AcpOptions): Capability => ({
  name: "acp",
  setup(ctx) {
    for (const spec of options.agents) ctx.runtime(createRuntime(ctx, spec, options));
  },
});
