// A subject's outside service, on loopback.
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { MockRequest, Workload } from "./subject.ts";

function parseBody(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return body;
  }
}

export class MockServer implements AsyncDisposable {
  respond: Workload["respond"];
  #requests: MockRequest[] = [];
  readonly #server: Server = createServer(async (incoming, response) => {
    const { method = "GET", url = "/", headers } = incoming;
    const body = parseBody(await text(incoming).catch(() => ""));
    const request = { method, url: new URL(`http://mock${url}`), headers, body };
    this.#requests.push(request);
    const reply = this.respond?.(request) ?? { status: 404, body: {} };
    if (reply.delayMs) await sleep(reply.delayMs);
    response.writeHead(reply.status ?? 200, { "content-type": "application/json; charset=utf-8", ...reply.headers });
    response.end(typeof reply.body === "string" ? reply.body : JSON.stringify(reply.body));
  });

  async listen(): Promise<void> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
  }

  get host(): string {
    return `127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** The requests since it was last asked. */
  takeRequests(): MockRequest[] {
    return this.#requests.splice(0);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#server.closeAllConnections();
    await once(this.#server.close(), "close");
  }
}
