import { addAbortListener } from "node:events";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Endpoint } from "./endpoint.ts";
import { LineTransport } from "./lines.ts";

/** Serves the one client on this process's stdin and stdout, until that has gone or `signal` aborts. */
export async function serveOnStdio(endpoint: Endpoint, signal: AbortSignal): Promise<void> {
  const transport = new LineTransport(process.stdin, process.stdout);
  const serving = serveStdio((context) => endpoint.notifying(endpoint.server(context)), { transport });
  using _stop = addAbortListener(signal, () => void serving.close());
  await transport.over;
  await serving.close();
}
