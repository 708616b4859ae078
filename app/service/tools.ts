import type { Result } from "../../base/errors.ts";
import { isPluginOwner } from "../../generations/active/register.ts";
import type { Ask, ToolInfo } from "../../kernel/capability.ts";
import type { Parts } from "../wiring/parts.ts";
import { ServedTools, type ServeOptions } from "./served-tools.ts";
import type { Work } from "./work.ts";

export interface ToolService {
  /** A plugin writes its own `parameters`. Don't validate with that schema: a `pattern` could hang rho. */
  list(): { tools: Omit<ToolInfo, "hints">[] };
  /** The loaded capabilities in order, each with the names of its built-in tools. */
  capabilities(): { name: string; tools: string[] }[];
  /** Never rejects: a failed call is a result. If the tool is an MCP server's, that server is started first. */
  call(tool: string, input: unknown, options?: { signal?: AbortSignal; ask?: Ask }): Promise<Result>;
  /** Starts every MCP server, so that `list` has their tools too. */
  startServers(signal?: AbortSignal): Promise<void>;
  /** Returns the tools that rho's MCP server offers to another agent. */
  serve(options: ServeOptions): ServedTools;
}

export function createToolService(
  work: Work,
  { ctx, servers, generations }: Pick<Parts, "ctx" | "servers" | "generations">,
  capabilities: readonly string[],
): ToolService {
  return {
    list: () => ({ tools: ctx.tools().flatMap(({ hints, ...tool }) => (hints?.conversational ? [] : [tool])) }),
    capabilities() {
      const builtIn = ctx.tools().filter(({ owner }) => !isPluginOwner(owner));
      const names = new Set([...capabilities, ...builtIn.map(({ owner }) => owner)]);
      return [...names].map((name) => ({
        name,
        tools: builtIn.flatMap((tool) => (tool.owner === name ? tool.name : [])),
      }));
    },
    call: (tool, input, options) =>
      work.attempt(async (signal) => {
        const starting = servers.startFor(String(tool), signal);
        if (starting) await starting;
        return ctx.call(tool, input, { signal, ask: options?.ask });
      }, options?.signal),
    startServers: (cancelled) => work.run((signal) => servers.start(signal), cancelled),
    serve: (options) => new ServedTools(work, ctx, generations, options),
  };
}
