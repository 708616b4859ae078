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
import { Calls } from "./calls.ts";
import { listPage } from "./catalog.ts";
import { askingDirectly, type Exchange, progressReporter } from "./exchange.ts";
import { serverInstructions } from "./instructions.ts";
import { toToolResult } from "./results.ts";
import { Rounds } from "./rounds.ts";
import { sendable, wellFormed } from "./sendable.ts";

/** Twice the limit on a tool's input, so that input past that limit gets the tool's own error. */
export const MAX_MESSAGE_BYTES: number = 16 * 2 ** 20;

export interface EndpointOptions {
  /** No authoring tools. */
  frozen: boolean;
  /** Plugins' tools are not listed, so the list never changes. */
  fixedTools: boolean;
  /** Whether a client that has elicitation is asked. */
  ask: boolean;
  /** Why nothing may be written or tried here, if that is so. */
  noProject?: Failure;
  /** The client, if it is an agent that rho drives. */
  agent?: DrivenAgent;
}

/** An empty `elicitation` is the form kind, from before there was another. */
const hasForms = ({ elicitation }: ClientCapabilities = {}): boolean =>
  elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);

/** What every connection shares, whichever transport it came by. */
export class Endpoint implements AsyncDisposable {
  readonly options: EndpointOptions;
  readonly #service: Service;
  readonly #served: ServedTools;
  /** From the revision of 2026 on, nothing tells one client from another. */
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

  /** Makes a server notify its client whenever the tools change, until the connection closes. */
  notifying(server: Server): Server {
    const listening = this.onToolsChanged(() => void server.sendToolListChanged().catch(() => undefined));
    server.onclose = () => listening[Symbol.dispose]();
    return server;
  }

  /** The SDK's low-level server, which only advertises a schema: its high-level one would run a plugin's in the host. */
  server({ era }: Pick<McpRequestContext, "era">, canNotify = true): Server {
    const { frozen, fixedTools, ask } = this.options;
    const calls = era === "legacy" ? new Calls(this.#service, this.#served, this.options.noProject) : this.#calls;
    const findPerson = askingDirectly();
    const server = new Server(
      { name: "rho", version: rhoVersion() },
      { capabilities: { tools: { listChanged: canNotify && !fixedTools } }, instructions: serverInstructions(frozen) },
    );
    server.setRequestHandler("tools/list", ({ params }) => {
      const listed = this.#served.tools().filter(({ plugin }) => !fixedTools || plugin === undefined);
      return sendable(this.#service.secrets, listPage(listed, params?.cursor));
    });
    server.setRequestHandler("tools/call", ({ params }, ctx) => {
      const { signal, envelope, requestState } = ctx.mcpReq;
      const info =
        (envelope as Record<string, unknown> | undefined)?.[CLIENT_INFO_META_KEY] ?? server.getClientVersion();
      const client = isObject(info) && typeof info.name === "string" ? info.name : undefined;
      const work = (exchange: Exchange): Promise<CallToolResult> =>
        calls
          .call(params.name, (params.arguments ?? {}) as Json, { ...exchange, client })
          .then(toToolResult)
          .then(wellFormed);
      const plainly = { signal, progress: progressReporter(ctx) };
      if (era === "legacy")
        return work(
          ask && hasForms(server.getClientCapabilities()) ? { ...plainly, person: findPerson(ctx) } : plainly,
        );
      if (requestState() !== undefined) return this.#rounds.resume(ctx, requestState());
      const capabilities = (envelope as Record<string, ClientCapabilities> | undefined)?.[CLIENT_CAPABILITIES_META_KEY];
      return ask && hasForms(capabilities) ? this.#rounds.start(ctx, work) : work(plainly);
    });
    return server;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#stopped.abort();
    await this.#following;
    if (this.options.agent) await this.#served[Symbol.asyncDispose](); // rho goes on without it.
  }
}
