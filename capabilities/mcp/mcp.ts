import { type Failure, toFailure } from "../../base/errors.ts";
import { MCP_PREFIX } from "../../generations/lifecycle/conflicts.ts";
import type { Capability, Context } from "../../kernel/capability.ts";
import { toolPrefix } from "./names.ts";
import type { McpOptions, Source } from "./options.ts";
import type { Server } from "./server.ts";
import { unavailable } from "./settings.ts";

declare module "../../kernel/events.ts" {
  interface Events {
    /** A server has started, or its tools have changed. */
    "mcp.tools": { server: string; tools: string[] };
    /** A server did not start, has stopped, or has tools that were left out. */
    "mcp.failed": { server: string; error: Failure };
  }
}

/** Provides the tools of MCP servers. Loading it starts no server, so call `start` before their tools are needed. */
export class McpServers implements Capability {
  readonly name: string = "mcp";
  readonly #options: McpOptions;
  #ctx: Context | undefined;
  #servers: Promise<Server[]> | undefined;
  #isSettled = false;
  /** The servers that `start` has tried, so that later prompts don't wait for a failed one. `startFor` does retry. */
  readonly #tried = new Set<Server>();

  constructor(options: McpOptions) {
    this.#options = options;
  }

  setup(ctx: Context): void {
    this.#ctx = ctx;
    ctx.defer(async () => {
      this.#ctx = undefined;
      await Promise.all((await this.#servers?.catch(() => []))?.map((server) => server.close()) ?? []);
    });
  }

  /** Starts all servers, and emits `mcp.failed` for any that fails. Returns `undefined` if none needs starting. */
  start(signal: AbortSignal): Promise<void> | undefined {
    const servers = this.#getServers();
    return this.#isSettled ? undefined : servers?.then((all) => this.#startAll(all, signal));
  }

  /** Starts the server that would provide this tool, if there is one. Rejects if the server can't start. */
  startFor(tool: string, signal: AbortSignal): Promise<void> | undefined {
    if (!tool.startsWith(MCP_PREFIX)) return undefined;
    return this.#getServers()?.then(async (all) => {
      const server = all.find(({ prefix }) => tool.startsWith(prefix));
      if (!server || server.hasListed) return;
      await server.requireAccepted(signal);
      await server.ready(signal);
    });
  }

  async #startAll(all: Server[], signal: AbortSignal): Promise<void> {
    const servers = all.filter(({ prefix }) => this.#options.wanted?.some((tool) => tool.startsWith(prefix)) ?? true);
    const starting: Promise<unknown>[] = [];
    for (const server of servers) {
      if (signal.aborted || this.#tried.has(server)) continue;
      const settle = (error?: unknown): void => {
        if (signal.aborted) return;
        this.#tried.add(server);
        if (error) server.report(error);
      };
      try {
        await server.requireAccepted(signal); // Awaited, so that a person gets one question at a time.
        starting.push(server.ready(signal).then(() => settle(), settle));
      } catch (error) {
        settle(error);
      }
    }
    await Promise.all(starting);
    this.#isSettled = this.#tried.size === servers.length;
  }

  #getServers(): Promise<Server[]> | undefined {
    if (!this.#ctx || this.#servers) return this.#servers;
    const sources = this.#options.sources();
    this.#isSettled = Array.isArray(sources) && sources.length === 0;
    this.#servers = this.#createServers(this.#ctx, sources);
    return this.#servers;
  }

  async #createServers(ctx: Context, given: Source[] | Promise<Source[]>): Promise<Server[]> {
    const sources = await given;
    if (sources.length === 0) return [];
    const { Server } = await import("./server.ts");
    return [...Map.groupBy(sources, ({ name }) => toolPrefix(name))].flatMap(([prefix, [source, ...others]]) => {
      for (const { name } of others) {
        const problem = `The MCP server "${name}" is left out: "${source?.name}" has the names that start ${prefix}.`;
        ctx.emit("mcp.failed", { server: name, error: toFailure(unavailable(problem, "Rename it."), "internal") });
      }
      return source ? [new Server(ctx, prefix, source, this.#options)] : [];
    });
  }
}
