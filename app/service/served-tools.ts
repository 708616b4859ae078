// The tools that rho offers to another agent: those of plugins, and those for writing plugins.

import { errorMessage, type Result, RhoError, toFailure } from "../../base/errors.ts";
import { clip } from "../../base/text.ts";
import type { DrivenAgent } from "../../capabilities/acp/options.ts";
import { AUTHORING } from "../../capabilities/authoring/authoring.ts";
import { type Overview, overview } from "../../capabilities/authoring/summary.ts";
import { isPluginOwner, toPluginName } from "../../generations/active/register.ts";
import type { Generations } from "../../generations/generations.ts";
import { findReach, type Reach } from "../../generations/review/reach.ts";
import type { CallOptions, Context, ToolInfo } from "../../kernel/capability.ts";
import { whatItWrites } from "../../kernel/hints.ts";
import type { Origin } from "../../kernel/origin.ts";
import type { Work } from "./work.ts";

export { asPictures } from "../../agent/attachments/pictures.ts";
export { CALL_TOOL, FIND_TOOLS } from "../../generations/lifecycle/conflicts.ts";

export type { DrivenAgent };

export interface ServeOptions {
  /** Whether the authoring tools, such as `plugin_write`, are served too. */
  authoring: boolean;
  /** Set if the client is the agent that `--runtime` started. */
  agent?: DrivenAgent;
}

export interface ServedTool extends Pick<ToolInfo, "name" | "description" | "parameters">, Reach {
  /** Absent for an authoring tool. */
  plugin?: string;
}

export interface ServedCallOptions extends Pick<CallOptions, "signal" | "ask" | "progress"> {
  /** The MCP client's name, as it reports it. Nothing verifies it. */
  client?: string;
}

const MAX_CLIENT_CHARS = 100;

const unknownTool = (name: string): RhoError =>
  new RhoError("unknown_tool", { problem: `There is no tool named "${name}".` });

export class ServedTools implements AsyncDisposable {
  readonly #work: Work;
  readonly #generations: Generations;
  readonly #ctx: Context & AsyncDisposable;
  readonly #agent: DrivenAgent | undefined;
  readonly #withAuthoring: boolean;
  #cached: { builds: unknown; tools: ServedTool[]; withheld: Set<string> } | undefined;

  constructor(work: Work, ctx: Context, generations: Generations, { authoring, agent }: ServeOptions) {
    const name = agent?.name ?? "mcp";
    this.#agent = agent;
    this.#work = work;
    this.#generations = generations;
    this.#ctx = ctx.scope(name);
    this.#withAuthoring = authoring;
    // Boundary: another agent -> host. A client must not reach built-in tools such as `bash`. Each call is checked,
    // because a name that the client listed as a plugin's tool can later belong to a built-in one.
    this.#ctx.gate("*", ({ tool }, { owner, caller }) => {
      // The `--runtime` agent's own tools, such as its shell, also pass this gate, and are let through.
      if (caller === name && owner !== agent?.name && !this.#serves(owner, tool)) throw unknownTool(tool);
    });
  }

  #serves(owner: string, tool: string): boolean {
    if (this.#agent?.allows(tool) === false) return false;
    return isPluginOwner(owner) || (this.#withAuthoring && owner === AUTHORING);
  }

  #list(): { tools: ServedTool[]; withheld: Set<string> } {
    const all = this.#ctx.tools();
    const declarations = this.#generations.active().allDeclarations();
    const served = ({ owner, hints, ...tool }: ToolInfo): ServedTool => {
      if (!isPluginOwner(owner))
        return { ...tool, readOnly: whatItWrites(hints) === "nothing", openWorld: !!hints?.openWorld };
      const plugin = toPluginName(owner);
      return { ...tool, plugin, ...findReach(plugin, declarations, this.#generations.unconfined) };
    };
    return {
      tools: all.flatMap((tool) => (this.#serves(tool.owner, tool.name) ? served(tool) : [])),
      withheld: new Set(all.flatMap(({ name, owner }) => (this.#serves(owner, name) ? [] : name))),
    };
  }

  #current(): { tools: ServedTool[]; withheld: Set<string> } {
    const { builds } = this.#generations.active();
    if (this.#cached?.builds !== builds) this.#cached = { builds, ...this.#list() };
    return this.#cached;
  }

  tools(): ServedTool[] {
    return this.#current().tools;
  }

  /** Whether `name` is an authoring tool, such as `plugin_write`. False if a plugin has taken that name. */
  isAuthoring(name: string): boolean {
    return this.tools().some((tool) => tool.name === name && tool.plugin === undefined);
  }

  overview(): Overview {
    return overview(this.#generations);
  }

  /** The plugins whose active builds were approved after that generation. */
  changedSince(generation: number): Set<string> {
    const { slots } = this.#generations.active().head;
    return new Set([...slots].flatMap(([plugin, { origin }]) => (origin > generation ? plugin : [])));
  }

  /** Never rejects. */
  async call(name: string, input: unknown, { client, ...options }: ServedCallOptions): Promise<Result> {
    // The gate would refuse this too, but validation runs first, and its error would reveal the tool's schema.
    if ((this.#cached ?? this.#current()).withheld.has(name) && this.#current().withheld.has(name))
      return { ok: false, error: toFailure(unknownTool(name), "unknown_tool") };
    const agent = this.#agent;
    const ask = agent?.ask ?? options.ask;
    const stop = agent ? AbortSignal.any([agent.signal(), options.signal ?? []].flat()) : options.signal;
    // An MCP client is limited by the gate, not by `allows`, which would also restrict the calls that plugins make.
    const origin: Origin = agent
      ? { kind: "agent", name: agent.name, allows: agent.allows }
      : { kind: "mcp", name: clip(client || "unknown", MAX_CLIENT_CHARS) };
    return this.#work.attempt((signal) => this.#ctx.call(name, input, { ...options, origin, ask, signal }), stop);
  }

  [Symbol.asyncDispose](): PromiseLike<void> {
    return this.#ctx[Symbol.asyncDispose]();
  }

  /** Calls `listener` whenever the running builds change, whichever process caused it, until `signal` aborts. */
  async onChange(listener: () => void, signal: AbortSignal): Promise<void> {
    // Within one generation, the list changes only when a plugin that has tools stops or starts.
    const now = (): string => {
      const active = this.#generations.active();
      const running = [...active.declarations.values()].filter(
        ({ name, tools }) => tools.length > 0 && !active.stopped(name),
      );
      return `${active.head.generation} ${running.map(({ name }) => name)}`;
    };
    let seen = now();
    const check = (): void => {
      const before = seen;
      seen = now();
      if (seen !== before) listener();
    };
    // `follow` may lag, so this process's own changes are reported at once, before the call that made them returns.
    using _own = this.#ctx.on("generation.activated", check);
    try {
      for await (const _ of this.#generations.follow(signal)) check();
    } catch (error) {
      this.#ctx.emit("upkeep.failed", { task: "following the active generation", message: errorMessage(error) });
    }
  }
}
