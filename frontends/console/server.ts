import { randomBytes } from "node:crypto";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import { openAuditLog } from "../../app/project/audit-log.ts";
import type { Service } from "../../app/service/service.ts";
import { type Failure, toFailure } from "../../base/errors.ts";
import { checkHostAndOrigin, checkToken, LOOPBACK_NAMES, listen, matchesSecret } from "../shared/listener.ts";
import type { AuditFilter, AuditMessages } from "./api.ts";
import { loadPageFiles } from "./files.ts";
import { readRouteInput } from "./input.ts";
import type { LiveState } from "./live.ts";
import { AUDIT_FILTER, createRoutes, type Route, toAuditQuery } from "./routes.ts";
import { EventStream } from "./stream.ts";

/** How long the one-time ticket from `createTicketUrl` is valid: long enough for a browser to start. */
const TICKET_MS = 120_000;

const CONTENT_POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
  ...["base-uri", "form-action", "frame-ancestors"].map((kind) => `${kind} 'none'`),
  "require-trusted-types-for 'script'",
  "trusted-types worker",
];

const HEADERS = new Map([
  ["content-security-policy", CONTENT_POLICY.join("; ")],
  ["cross-origin-opener-policy", "same-origin"],
  ["cross-origin-resource-policy", "same-origin"],
  ["referrer-policy", "no-referrer"],
  ["x-content-type-options", "nosniff"],
  ["cache-control", "no-store"],
]);

const STATUSES = new Map([
  ...["invalid_input", "usage"].map((code) => [code, 400] as const),
  ...["no_checkpoint", "no_proposal", "no_session", "unknown_plugin", "unknown_route", "pruned"].map(
    (code) => [code, 404] as const,
  ),
  ["denied", 403],
  ["too_large", 413],
  ["internal", 500],
]);

function respond(response: ServerResponse, status: number, body: unknown): void {
  if (response.headersSent) response.end();
  else response.writeHead(status, { "content-type": "application/json; charset=utf-8" }).end(JSON.stringify(body));
}

const refuse = (response: ServerResponse, error: Failure, status: number = STATUSES.get(error.code) ?? 409): void =>
  respond(response, status, { ok: false, error });

const newSecret = (): string => randomBytes(32).toString("base64url");

export class ConsoleServer implements Disposable {
  /** The token is never put in a file, an argument or an environment variable, and is redacted like an API key. */
  readonly token: string = newSecret();
  origin = "";
  readonly #service: Service;
  readonly #live: LiveState;
  readonly #routes: Map<string, Route>;
  readonly #files = loadPageFiles();
  #server: Server | undefined;
  #ticket: { value: string; until: number } | undefined;

  private constructor(service: Service, live: LiveState) {
    this.#service = service;
    this.#live = live;
    this.#routes = new Map(Object.entries(createRoutes(service, live)) as [string, Route][]);
    service.secrets.hide("console-token", this.token);
  }

  static async start(service: Service, live: LiveState, port: number): Promise<ConsoleServer> {
    const self = new ConsoleServer(service, live);
    const { server, origin } = await listen("127.0.0.1", port, (request, response) => {
      const disconnected = new AbortController();
      response.setHeaders(HEADERS).on("close", () => disconnected.abort());
      self.#handle(request, response, disconnected.signal).catch((error) => {
        // The unread rest of the body would otherwise be parsed as the next request.
        if (!request.complete && !response.headersSent) response.setHeader("connection", "close");
        refuse(response, service.secrets.redact(toFailure(error, "internal")));
      });
    });
    self.origin = origin;
    self.#server = server;
    return self;
  }

  /** Returns a one-time sign-in URL to launch a browser with. Other users could read the token itself in `ps`. */
  createTicketUrl(): string {
    this.#ticket = { value: newSecret(), until: Date.now() + TICKET_MS };
    return `${this.origin}/#ticket=${this.#ticket.value}`;
  }

  async #logIn(request: IncomingMessage, response: ServerResponse, signal: AbortSignal): Promise<void> {
    const fields = { ticket: { type: "string" } };
    const { ticket } = await readRouteInput<{ ticket: string }>(request, new URLSearchParams(), fields, signal);
    if (!this.#ticket || Date.now() > this.#ticket.until || !matchesSecret(ticket, this.#ticket.value)) {
      const message = "That address has been used, or is too old. Open the one that `rho console` printed.";
      return refuse(response, { code: "denied", message }, 401);
    }
    this.#ticket = undefined;
    respond(response, 200, { token: this.token });
  }

  async #handle(request: IncomingMessage, response: ServerResponse, signal: AbortSignal): Promise<void> {
    const { host, origin = `http://${host}` } = request.headers;
    // Another port on this machine counts as a foreign origin, because the agent may have written that server.
    const wrongOrigin = checkHostAndOrigin(request, LOOPBACK_NAMES, origin === `http://${host}`);
    if (wrongOrigin) return refuse(response, { code: "denied", message: wrongOrigin.message }, wrongOrigin.status);
    const { pathname = "", searchParams = new URLSearchParams() } = URL.parse(request.url ?? "", this.origin) ?? {};
    const name = `${request.method} ${pathname}`;
    const file = request.method === "GET" ? this.#files.get(pathname) : undefined;
    if (file) return void response.writeHead(200, { "content-type": file.type }).end(file.body);
    if (name === "POST /api/login") return this.#logIn(request, response, signal);
    const wrongToken = pathname.startsWith("/api/") ? checkToken(request, this.token) : undefined;
    if (wrongToken) return refuse(response, { code: "denied", message: wrongToken.message }, wrongToken.status);

    if (name === "GET /api/events") return this.#live.attach(new EventStream(response), signal);
    if (name === "GET /api/audit/events") {
      const query = toAuditQuery(await readRouteInput<AuditFilter>(request, searchParams, AUDIT_FILTER, signal));
      const stream = new EventStream<AuditMessages>(response);
      for await (const event of openAuditLog(this.#service.project).read({ ...query, follow: true, signal }))
        stream.send("audit", this.#service.secrets.redact(event));
      return;
    }
    const route = this.#routes.get(name);
    if (!route)
      return refuse(response, { code: "unknown_route", message: "There is no such route, with that method." });
    const output = await route.handle(await readRouteInput(request, searchParams, route.fields, signal), signal);
    respond(response, 200, this.#service.secrets.redact(output ?? { ok: true }));
  }

  [Symbol.dispose](): void {
    this.#server?.close().closeAllConnections();
  }
}
