import type { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, isLegacyRequest } from "@modelcontextprotocol/server";
import { parseKeepingDigits } from "../../base/numbers.ts";
import { checkHostAndOrigin, checkToken, LOOPBACK_NAMES, listen } from "../shared/listener.ts";
import { type Endpoint, MAX_MESSAGE_BYTES } from "./endpoint.ts";
import { Sessions } from "./sessions.ts";

const PATH = "/mcp";
const HEALTH_PATH = "/health";

/** How long running calls have to finish once the server is asked to stop. */
const DRAIN_MS = 10_000;

export interface HttpOptions {
  host: string;
  port: number;
  /** The host names that clients may use, besides those of loopback. */
  hosts: string[];
  token: string;
}

type HttpServer = { url: string } & AsyncDisposable;

function refuse(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, {
    "content-type": "application/json",
    ...(status === 401 && { "www-authenticate": 'Bearer realm="rho"' }),
  });
  response.end(JSON.stringify({ jsonrpc: "2.0", id: null, error: { code: -32000, message } }));
}

/** Parses the body here, because the SDK would round large numbers. Invalid JSON is left for the SDK to refuse. */
async function parseBody(request: Request): Promise<unknown> {
  if (request.method !== "POST") return undefined;
  return Promise.try(async () => parseKeepingDigits(await request.clone().text())).catch(() => undefined);
}

/** Serves Streamable HTTP until the result is disposed. With `--frozen` there are no sessions, so replicas work. */
export async function serveOnHttp(endpoint: Endpoint, options: HttpOptions): Promise<HttpServer> {
  const hosts = [...LOOPBACK_NAMES, ...options.hosts];
  const limits = { maxRequestBodySize: MAX_MESSAGE_BYTES };
  const sessions = endpoint.options.frozen ? undefined : new Sessions(endpoint);
  const handler = createMcpHandler((context) => endpoint.createServer(context, context.era === "modern"), limits);
  const listening = endpoint.onToolsChanged(() => handler.notify.toolsChanged());
  const fetch = async (request: Request): Promise<Response> => {
    const parsedBody = await parseBody(request);
    const isInSession = sessions && (await isLegacyRequest(request, parsedBody, limits));
    return isInSession ? sessions.fetch(request, parsedBody) : handler.fetch(request, { parsedBody });
  };
  const serve = toNodeHandler({ fetch }, limits);
  const running = new Set<Promise<unknown>>();

  const { server, origin } = await listen(options.host, options.port, (request, response) => {
    const [path] = (request.url ?? "").split("?");
    // A load balancer's health check has no token and an IP address as its Host, so it skips the checks below.
    if (path === HEALTH_PATH) return void response.end("ok\n");
    const refusal = checkHostAndOrigin(request, hosts) ?? checkToken(request, options.token);
    if (refusal) return refuse(response, refusal.status, refusal.message);
    if (path !== PATH) return refuse(response, 404, `rho serves MCP at ${PATH}.`);
    const served = serve(request, response).catch(() => response.destroy());
    // Shutdown doesn't wait for a stream of notifications, because that never ends by itself.
    if (request.method !== "POST" || request.headers["mcp-method"] === "subscriptions/listen") return;
    running.add(served);
    void served.finally(() => running.delete(served));
  });

  return {
    url: origin + PATH,
    async [Symbol.asyncDispose]() {
      listening[Symbol.dispose]();
      server.close();
      const drained = async (): Promise<void> => {
        while (running.size > 0) await Promise.all(running);
      };
      await Promise.race([drained(), sleep(DRAIN_MS, undefined, { ref: false })]);
      await Promise.all([handler.close(), sessions?.[Symbol.asyncDispose]()]);
      server.closeAllConnections();
    },
  };
}
