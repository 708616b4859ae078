// Serves tools to an agent that rho drives. They run in this process, so that its flags, policy and gates apply.
import { once } from "node:events";
import { createServer } from "node:net";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { DrivenAgent } from "../../app/service/served-tools.ts";
import type { Service } from "../../app/service/service.ts";
import { Endpoint } from "./endpoint.ts";
import { LineTransport } from "./line-transport.ts";

/** Each connection to the Unix socket is a client, as on stdio. */
export async function serveDrivenAgent(service: Service, path: string, agent: DrivenAgent): Promise<AsyncDisposable> {
  await using parts = new AsyncDisposableStack();
  // Boundary: agent -> approval. This client is not a person, so it is never asked, even if it claims to support forms.
  const endpoint = parts.use(new Endpoint(service, { frozen: false, fixedTools: false, ask: false, agent }));
  const clients = new Set<{ close(): Promise<void> }>();
  const server = createServer((socket) => {
    const transport = new LineTransport(socket, socket);
    const client = serveStdio((context) => endpoint.createNotifyingServer(context), { transport });
    clients.add(client);
    socket.on("close", () => clients.delete(client) && client.close());
  });
  await once(server.listen(path), "listening");
  parts.defer(async () => {
    server.close();
    await Promise.all([...clients].map((client) => client.close()));
  });
  return parts.move();
}
