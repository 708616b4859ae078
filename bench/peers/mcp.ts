import { createRequire } from "node:module";
import { join } from "node:path";

/** As much of the official client as is used here. Its own types are absent until the benchmark has installed it. */
interface Client {
  connect(transport: unknown): Promise<void>;
  callTool(request: { name: string; arguments: object }): Promise<{ content: [{ text: string }] }>;
  close(): Promise<void>;
}

const require = createRequire(import.meta.url);
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

export interface McpServer extends AsyncDisposable {
  add(input: object): Promise<unknown>;
}

export async function startMcpServer(): Promise<McpServer> {
  const client: Client = new Client({ name: "rho-bench", version: "1.0.0" });
  const args = [join(import.meta.dirname, "mcp-server.js")];
  await client.connect(new StdioClientTransport({ command: process.execPath, args }));
  return {
    add: async (input) => JSON.parse((await client.callTool({ name: "add", arguments: input })).content[0].text),
    [Symbol.asyncDispose]: () => client.close(),
  };
}
