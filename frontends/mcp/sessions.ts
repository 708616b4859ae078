import { randomUUID } from "node:crypto";
import {
  type JSONRPCMessage,
  type RequestId,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { type Endpoint, MAX_MESSAGE_BYTES } from "./endpoint.ts";

/** Many clients never end their session. Past this number, the least recently used one is ended. */
const MAX_SESSIONS = 256;

class SessionTransport extends WebStandardStreamableHTTPServerTransport {
  /** Sends a form's cancellation on the session's event stream too, because the call's stream may have closed. */
  override async send(message: JSONRPCMessage, options?: { relatedRequestId?: RequestId }): Promise<void> {
    const isWithdrawal = "method" in message && message.method === "notifications/cancelled";
    if (isWithdrawal) await super.send(message);
    await super.send(message, options);
  }
}

/** HTTP sessions for clients older than MCP 2026-07-28, which need one for notifications, forms and cancelling. */
export class Sessions implements AsyncDisposable {
  readonly #endpoint: Endpoint;
  /** Least recently used first. */
  readonly #open = new Map<string, WebStandardStreamableHTTPServerTransport>();

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  async fetch(request: Request, parsedBody: unknown): Promise<Response> {
    const id = request.headers.get("mcp-session-id");
    if (id === null) return this.#begin(request, parsedBody);
    const transport = this.#open.get(id);
    if (!transport) {
      const error = { code: -32001, message: "That session has ended. Send initialize again." };
      return Response.json({ jsonrpc: "2.0", id: null, error }, { status: 404 });
    }
    this.#open.delete(id);
    this.#open.set(id, transport);
    return transport.handleRequest(request, { parsedBody });
  }

  async #begin(request: Request, parsedBody: unknown): Promise<Response> {
    const transport = new SessionTransport({
      sessionIdGenerator: randomUUID,
      maxRequestBodySize: MAX_MESSAGE_BYTES,
      onsessioninitialized: (id) => {
        this.#open.set(id, transport);
        if (this.#open.size > MAX_SESSIONS) void this.#open.values().next().value?.close();
      },
    });
    transport.onclose = () => void this.#open.delete(transport.sessionId ?? "");
    await this.#endpoint.createNotifyingServer({ era: "legacy" }).connect(transport);
    const response = await transport.handleRequest(request, { parsedBody });
    // Without a session id, the request was not `initialize`, and the transport has refused it.
    if (transport.sessionId === undefined) await transport.close();
    return response;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...this.#open.values()].map((transport) => transport.close()));
  }
}
