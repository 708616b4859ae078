import { randomBytes } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { openAuditLog } from "../../app/project/audit-log.ts";
import type { Service } from "../../app/service/service.ts";
import { type Failure, toFailure } from "../../base/errors.ts";
import { checkHostAndOrigin, checkToken, LOOPBACK_NAMES, listen, matchesSecret } from "../shared/listener.ts";
import type { AuditMessages } from "./api.ts";
import { pageFiles } from "./files.ts";
import { readRouteInput } from "./input.ts";
import type { Live } from "./live.ts";
import { AUDIT_FILTER, auditQuery, createRoutes, type Route } from "./routes.ts";
import { EventStream } from "./stream.ts";

/** Long enough for a browser to start. */
const TICKET_MS = 120_000;

const POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
  ...["base-uri", "form-action", "frame-ancestors"].map((kind) => `${kind} 'none'`),
  "require-trusted-types-for 'script'",
  "trusted-types worker",
];

const HEADERS = new Map([
  ["content-security-policy", POLICY.join("; ")],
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

function reply(response: ServerResponse, status: number, body: unknown): void {
  if (response.headersSent) response.end();
  else response.writeHead(status, { "content-type": "application/json; charset=utf-8" }).end(JSON.stringify(body));
}

const refuse = (response: ServerResponse, error: Failure, status: number = STATUSES.get(error.code) ?? 409): void =>
  reply(response, status, { ok: false, error });

const newSecret = (): string => randomBytes(32).toString("base64url");

/** The console's page and API, on loopback. */
export class ConsoleServer implements Disposable {
  /** It is in no file, argument or variable, and is redacted like a key. */
  readonly token: string = newSecret();
  origin = "";
  readonly #service: Service;
  readonly #live: Live;
  readonly #routes: Map<string, Route>;
  readonly #files = pageFiles();
  readonly #parts = new DisposableStack();
  #ticket: { value: string; until: number } | undefined;

  private constructor(service: Service, live: Live) {
    this.#service = service;
    this.#live = live;
    this.#routes = new Map(Object.entries(createRoutes(service, live)) as [string, Route][]);
    service.secrets.hide("console-token", this.token);
  }

  static async start(service: Service, live: Live, port: number): Promise<ConsoleServer> {
    const self = new ConsoleServer(service, live);
    const { server, origin } = await listen("127.0.0.1", port, (request, response) => {
      const gone = new AbortController();
      response.setHeaders(HEADERS).on("close", () => gone.abort());
      self.#answer(request, response, gone.signal).catch((error) => {
        // What is left of its body would be taken for the next request.
        if (!request.complete && !response.headersSent) response.setHeader("connection", "close");
        refuse(response, service.secrets.redact(toFailure(error, "internal")));
      });
    });
    self.origin = origin;
    self.#parts.defer(() => server.close().closeAllConnections());
    return self;
  }

  /** An address that opens the page once. Other users can read a browser's arguments, so the token is never one. */
  ticketUrl(): string {
    this.#ticket = { value: newSecret(), until: Date.now() + TICKET_MS };
    return `${this.origin}/#ticket=${this.#ticket.value}`;
  }

  async #logIn(request: IncomingMessage, response: ServerResponse, signal: AbortSignal): Promise<void> {
    const takes = { fields: { ticket: { type: "string" } }, required: ["ticket" as const] };
    const { ticket } = await readRouteInput<{ ticket: string }>(request, new URLSearchParams(), takes, signal);
    if (!this.#ticket || Date.now() > this.#ticket.until || !matchesSecret(ticket, this.#ticket.value)) {
      const message = "That address has been used, or is too old. Open the one that `rho console` printed.";
      return refuse(response, { code: "denied", message }, 401);
    }
    this.#ticket = undefined;
    reply(response, 200, { token: this.token });
  }

  async #answer(request: IncomingMessage, response: ServerResponse, signal: AbortSignal): Promise<void> {
    const { host, origin = `http://${host}` } = request.headers;
    // Another port of this machine is a stranger too: it may be a server that the agent wrote.
    const stranger = checkHostAndOrigin(request, LOOPBACK_NAMES, origin === `http://${host}`);
    if (stranger) return refuse(response, { code: "denied", message: stranger.message }, stranger.status);
    const { pathname = "", searchParams = new URLSearchParams() } = URL.parse(request.url ?? "", this.origin) ?? {};
    const name = `${request.method} ${pathname}`;
    const file = request.method === "GET" ? this.#files.get(pathname) : undefined;
    if (file) return void response.writeHead(200, { "content-type": file.type }).end(file.body);
    if (name === "POST /api/login") return this.#logIn(request, response, signal);
    const unknown = pathname.startsWith("/api/") ? checkToken(request, this.token) : undefined;
    if (unknown) return refuse(response, { code: "denied", message: unknown.message }, unknown.status);

    if (name === "GET /api/events") return this.#live.attach(new EventStream(response), signal);
    if (name === "GET /api/audit/events") {
      const query = auditQuery(await readRouteInput(request, searchParams, { fields: AUDIT_FILTER }, signal));
      const stream = new EventStream<AuditMessages>(response);
      for await (const event of openAuditLog(this.#service.project).read({ ...query, follow: true, signal }))
        stream.send("audit", this.#service.secrets.redact(event));
      return;
    }
    const route = this.#routes.get(name);
    if (!route)
      return refuse(response, { code: "unknown_route", message: "There is no such route, with that method." });
    const output = await route.answer(await readRouteInput(request, searchParams, route, signal), signal);
    reply(response, 200, this.#service.secrets.redact(output ?? { ok: true }));
  }

  [Symbol.dispose](): void {
    this.#parts.dispose();
  }
}
