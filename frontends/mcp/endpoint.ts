import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  type ClientCapabilities,
  type McpRequestContext,
  Server,
} from "@modelcontextprotocol/server";
import type { DrivenAgent, ServedTools } from "../../app/service/served-tools.ts";
import type { Service } from "../../app/service/service.ts";
import type { Failure } from "../../base/errors.ts";
import { rhoVersion } from "../../base/installation.ts";
import { isObject, type Json } from "../../base/json.ts";
import { type CallContext, createDirectAsker, createProgressReporter } from "./call-context.ts";
import { Calls } from "./calls.ts";
import { listPage } from "./catalog.ts";
import { serverInstructions } from "./instructions.ts";
import { toSendable, toToolResult, toWellFormed } from "./results.ts";
import { Rounds } from "./rounds.ts";

/** Twice the limit on a tool's input, so that a too-large input usually fails as a tool call, not as a message. */
export const MAX_MESSAGE_BYTES: number = 16 * 2 ** 20;

export interface EndpointOptions {
  /** Leaves out the tools that write plugins. */
  frozen: boolean;
  /** Leaves plugins' tools out of `tools/list`, so that it never changes. `call_tool` still reaches them. */
  fixedTools: boolean;
  /** Whether to ask the client's user about proposals and calls, if the client can show forms. */
  ask: boolean;
  /** The error that the tools which write plugins return, if rho was started outside a project. */
  noProject?: Failure;
  /** Set if the client is the agent that `--runtime` started. */
  agent?: DrivenAgent;
}

/** A client that declares `elicitation: {}` supports forms, which were the only kind in older MCP revisions. */
const supportsForms = ({ elicitation }: ClientCapabilities = {}): boolean =>
  elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);

/** Creates an MCP server for each connection, over stdio or HTTP, and holds the state that they share. */
export class Endpoint implements AsyncDisposable {
  readonly options: EndpointOptions;
  readonly #service: Service;
  readonly #served: ServedTools;
  /** Shared by all clients of MCP 2026-07-28, which has no sessions. Each older client gets its own `Calls`. */
  readonly #calls: Calls;
  readonly #rounds = new Rounds();
  readonly #listeners = new Set<() => void>();
  readonly #stopped = new AbortController();
  readonly #following: Promise<void> | undefined;

  constructor(service: Service, options: EndpointOptions) {
    this.options = options;
    this.#service = service;
    this.#served = service.tools.serve({ authoring: !options.frozen, agent: options.agent });
    this.#calls = new Calls(service, this.#served, options.noProject);
    const notify = (): void => {
      for (const listener of this.#listeners) listener();
    };
    this.#following = options.fixedTools ? undefined : this.#served.onChange(notify, this.#stopped.signal);
  }

  onToolsChanged(listener: () => void): Disposable {
    this.#listeners.add(listener);
    return { [Symbol.dispose]: () => void this.#listeners.delete(listener) };
  }

  /** Creates a server for a stdio connection or an HTTP session. It notifies the client when the tools change. */
  createNotifyingServer(context: Pick<McpRequestContext, "era">): Server {
    const server = this.createServer(context, true);
    const listening = this.onToolsChanged(() => void server.sendToolListChanged().catch(() => undefined));
    server.onclose = () => listening[Symbol.dispose]();
    return server;
  }

  /** Uses the SDK's `Server`, because its `McpServer` would validate with a plugin's schema outside the sandbox. */
  createServer({ era }: Pick<McpRequestContext, "era">, canNotify: boolean): Server {
    const { frozen, fixedTools, ask } = this.options;
    const calls = era === "legacy" ? new Calls(this.#service, this.#served, this.options.noProject) : this.#calls;
    const findPerson = createDirectAsker();
    const server = new Server(
      { name: "rho", version: rhoVersion() },
      { capabilities: { tools: { listChanged: canNotify && !fixedTools } }, instructions: serverInstructions(frozen) },
    );
    server.setRequestHandler("tools/list", ({ params }) => {
      const listed = this.#served.tools().filter(({ plugin }) => !fixedTools || plugin === undefined);
      return toSendable(this.#service.secrets, listPage(listed, params?.cursor));
    });
    server.setRequestHandler("tools/call", ({ params }, ctx) => {
      const { signal, requestState } = ctx.mcpReq;
      const envelope: Record<string, unknown> = ctx.mcpReq.envelope ?? {};
      const info = envelope[CLIENT_INFO_META_KEY] ?? server.getClientVersion();
      const client = isObject(info) && typeof info.name === "string" ? info.name : undefined;
      const input = (params.arguments ?? {}) as Json;
      const work = async (context: CallContext): Promise<CallToolResult> =>
        toWellFormed(toToolResult(await calls.call(params.name, input, { ...context, client })));
      const base = { signal, progress: createProgressReporter(ctx) };
      if (era === "legacy") {
        const canAsk = ask && supportsForms(server.getClientCapabilities());
        return work({ ...base, person: canAsk ? findPerson(ctx) : undefined });
      }
      if (requestState() !== undefined) return this.#rounds.resume(ctx, requestState());
      const capabilities = envelope[CLIENT_CAPABILITIES_META_KEY] as ClientCapabilities | undefined;
      return ask && supportsForms(capabilities) ? this.#rounds.start(ctx, work) : work(base);
    });
    return server;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#stopped.abort();
    await this.#following;
    // rho outlives the agent that `--runtime` started, so that agent's gate must be removed now.
    if (this.options.agent) await this.#served[Symbol.asyncDispose]();
  }
}
