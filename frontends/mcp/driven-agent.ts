// Serves tools to the agent that `--runtime` starts. They run in this process, so this run's flags and gates apply.
import { once } from "node:events";
import { createServer } from "node:net";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { DrivenAgent } from "../../app/service/served-tools.ts";
import type { Service } from "../../app/service/service.ts";
import { Endpoint } from "./endpoint.ts";
import { LineTransport } from "./line-transport.ts";

/** Listens on the Unix socket at `path`. Each connection is one client, and speaks MCP's stdio protocol. */
export async function serveDrivenAgent(service: Service, path: string, agent: DrivenAgent): Promise<AsyncDisposable> {
  await using parts = new AsyncDisposableStack();
  // Boundary: agent -> approval. `ask` is off, or the agent could fill in the form and approve its own proposal.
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
