// Connects the official MCP client to the built command.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect } from "vitest";
import { BIN, eventually } from "../support/rho.ts";

export const ERAS = ["legacy", "modern"];

/** `answer` gives the client elicitation. */
export async function connect(transport, { era = "legacy", answer = undefined, follows = true }) {
  const seen = { changes: 0, questions: [], questionIds: [], errors: [] };
  const client = new Client(
    { name: "test", version: "1.0.0" },
    {
      capabilities: answer ? { elicitation: {} } : {},
      ...(era === "modern" && { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
      ...(follows && {
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: () => seen.changes++ } },
      }),
    },
  );
  client.onerror = (error) => seen.errors.push(error);
  if (answer) {
    client.setRequestHandler("elicitation/create", ({ params }, ctx) => {
      seen.questions.push(params);
      seen.questionIds.push(ctx.mcpReq.id);
      return answer(params, ctx.mcpReq.signal);
    });
  }
  await client.connect(transport);
  expect(client.getProtocolEra()).toBe(era);
  const call = (name: string, input = {}, options = {}) => client.callTool({ name, arguments: input }, options);
  return {
    client,
    transport,
    seen,
    call,
    text: async (name: string, input = {}) => (await call(name, input)).content[0].text,
    data: async (name: string, input = {}) => (await call(name, input)).structuredContent,
    names: async () => (await client.listTools()).tools.map(({ name }) => name),
    /** Runs `work`, and waits for the notification that the list of tools has changed. */
    async untilListChanges(work) {
      const before = seen.changes;
      const result = await work();
      await eventually(() => expect(seen.changes).toBeGreaterThan(before));
      return result;
    },
    [Symbol.asyncDispose]: () => client.close(),
  };
}

export const overStdio = (at, { flags = [], ...options } = {}) =>
  connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [BIN, "mcp", ...flags],
      cwd: at.root,
      env: at.env,
      stderr: "ignore",
    }),
    options,
  );

export async function startHttp(at, flags = [], env = {}) {
  const running = at.begin(["mcp", "--http", "--port", "0", "--json", ...flags], { env: { ...at.env, ...env } });
  await running.sees("\n");
  const { url, token = env.RHO_MCP_TOKEN } = JSON.parse(running.seen.stdout);
  return { ...running, url, token };
}

export const overHttp = ({ url, token }, options = {}) =>
  connect(
    new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { authorization: `Bearer ${token}` } } }),
    options,
  );

export const accept = (content) => ({ action: "accept", content });
