// An MCP server, on the real SDK. Run as a program, it serves on stdio.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const SLOW = { type: "string", pattern: "^(a+)+$" };
const say = (text) => ({ content: [{ type: "text", text: typeof text === "string" ? text : JSON.stringify(text) }] });

/** `state` outlives a server, because over HTTP each request gets a new server. */
export function makeServer(state) {
  const server = new Server({ name: "test", version: "1" }, { capabilities: { tools: { listChanged: true } } });
  const tools = {
    echo: (input) => say(input),
    "Get-Thing": () => say("dashed"),
    get_thing: () => say("plain"),
    slow: ({ word }) => ({ content: [], structuredContent: { word } }),
    give: (result) => result,
    flood: () => say("x".repeat(17 * 2 ** 20)),
    about() {
      const child = spawn("sleep", ["600"], { stdio: "inherit" });
      child.unref();
      return say({ env: process.env, cwd: process.cwd(), pids: [process.pid, child.pid] });
    },
    touch({ path }) {
      writeFileSync(path, readFileSync("RHO.md"));
      return say("touched");
    },
    async swap() {
      state.isSwapped = true;
      await (state.toolsChanged ?? (() => server.sendToolListChanged()))();
      return say("swapped");
    },
    async wait(_, { signal, notify, _meta }) {
      await notify({ method: "notifications/progress", params: { ..._meta, progress: 1, message: "waiting" } });
      if (!signal.aborted) await once(signal, "abort");
      state.stopped = (state.stopped ?? 0) + 1;
      return say("stopped");
    },
    stopped: () => say(`${state.stopped}`),
    die() {
      console.error(`out of luck with ${process.env.MY_TOKEN}`);
      process.exit(3);
    },
  };
  const more = {
    echo: {
      inputSchema: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
      annotations: { readOnlyHint: true },
    },
    slow: {
      inputSchema: { type: "object", properties: { word: SLOW } },
      outputSchema: { type: "object", properties: { word: SLOW } },
    },
  };
  server.setRequestHandler("tools/list", () => ({
    tools: Object.keys(tools).map((name) => ({
      name: name === "swap" && state.isSwapped ? "added" : name,
      inputSchema: { type: "object" },
      ...more[name],
    })),
  }));
  server.setRequestHandler("tools/call", ({ params }, { mcpReq }) => tools[params.name](params.arguments, mcpReq));
  return server;
}

if (import.meta.main) {
  const state = {};
  console.log("A line that is not JSON");
  serveStdio(() => makeServer(state), { legacy: process.argv[2] ?? "serve" });
}
