import { addAbortListener } from "node:events";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { LineTransport } from "./lines.ts";
import type { Service } from "./service.ts";

/** Serves the one client on this process's stdin and stdout, until that has gone or `signal` aborts. */
export async function serveOnStdio(service: Service, signal: AbortSignal): Promise<void> {
  const transport = new LineTransport(process.stdin, process.stdout);
  const serving = serveStdio((context) => service.telling(service.server(context)), { transport });
  using _stop = addAbortListener(signal, () => void serving.close());
  await transport.over;
  await serving.close();
}
