import type { Job } from "../../agent/loop/callers.ts";
import type { AgentOptions } from "../../agent/options.ts";
import { type Result, toFailure } from "../../base/errors.ts";
import type { Checkpointer } from "../../generations/checkpointer.ts";
import type { Ask, Capability, Context, Runtime } from "../../kernel/capability.ts";
import type { Bounds } from "../../sandbox/effects/files/rules.ts";
import type { Driver } from "./driver.ts";
import { launchOf, type Place, programOf } from "./locate.ts";
import type { Spec } from "./settings.ts";

/** The agent to which rho's tools are served. */
export interface Guest {
  /** The caller that its calls have. */
  name: string;
  /** Reaches rho's own person. The agent is never asked. */
  ask: Ask;
  allows(tool: string): boolean;
  /** Aborts when its turn ends. Between turns it already has. */
  signal(): AbortSignal;
}

/** Serves the plugins and the authoring tools over MCP, on that Unix socket. */
export type ServeTools = (socket: string, guest: Guest) => Promise<AsyncDisposable>;

export interface AcpOptions extends Place {
  agents: Spec[];
  bounds: Bounds;
  pluginsFolder: string;
  /** Goes before a session's first prompt. */
  instructions: string;
  /** The only tools that it may use. */
  tools?: string[];
  /** Its commands need no person's word. */
  unconfined: boolean;
  ask: Ask;
  checkpoint: Checkpointer;
  serveTools?: ServeTools;
  attaching?: Pick<AgentOptions, "pdfReader" | "resolveAttachment" | "resolveTimeoutMs">;
  redact<T>(value: T): T;
  unfinishedSecretAt(text: string): number;
}

/** Where the agent's program is. Throws, saying what to install, if any part of it is missing. */
export function installed(spec: Spec, place: Place): string {
  const { argv, env } = launchOf(spec, place);
  if (spec.isPi) programOf(env.PI_ACP_PI_COMMAND ?? "pi", spec, { ...place, env });
  return argv[0];
}

const failed = (thrown: unknown): Result => ({ ok: false, error: toFailure(thrown, "runtime_failed") });

function runtimeOf(ctx: Context, spec: Spec, options: AcpOptions): Runtime {
  const { ask, tools } = options;
  const name = `runtime:${spec.name}`;
  const self = { name, ctx: ctx.scope(name), ask, allows: (tool: string) => tools?.includes(tool) ?? true };
  let loading: Promise<Driver> | undefined;
  let driver: Driver | undefined;
  ctx.defer(async () => (await loading)?.[Symbol.asyncDispose]());
  const loaded = (): Promise<Driver> =>
    (loading ??= import("./driver.ts").then(({ Driver }) => (driver = new Driver(spec, options, self))));
  async function task({ prompt, signal, agent, ...job }: Job, model: string | undefined): Promise<Result> {
    await using own = new (await import("./driver.ts")).Driver(spec, options, { ...job, name: agent, agent });
    return await own.prompt(prompt, { signal, model });
  }
  return {
    name: spec.name,
    label: async () => installed(spec, options) && `${spec.name} (another agent)`,
    prompt: (text, given) =>
      loaded()
        .then((one) => one.prompt(text, given))
        .catch(failed),
    task: (job, model) => task(job, model).catch(failed),
    // The protocol has no way into a running turn, so both wait for its end.
    steer: (text) => driver?.inbox?.add(text, "follow_up") ?? false,
    followUp: (text) => driver?.inbox?.add(text, "follow_up") ?? false,
    openSession: async (id) => (await loaded()).openSession(id),
  };
}

/** Provides each of these agents as a runtime. None is started, and the protocol's library not loaded, before a prompt. */
export const acp = (options: AcpOptions): Capability => ({
  name: "acp",
  setup(ctx) {
    for (const spec of options.agents) ctx.runtime(runtimeOf(ctx, spec, options));
  },
});
