// A small real agent on the protocol's own SDK. A prompt's last line like `[{...}]` lists the steps that it plays.
// Its argument, if any, is a way to fail at the start.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk/unstable";

const [fault] = process.argv.slice(2);
const forever = () => new Promise(() => setInterval(() => {}, 1000));
const notePid = (pid) => process.env.PIDS && appendFileSync(process.env.PIDS, `${pid}\n`);
notePid(process.pid);
if (fault === "junk") console.log("Usage: agent [options]\n".repeat(50));
if (fault === "dies") {
  console.error("The licence has expired");
  process.exit(3);
}
if (fault === "junk" || fault === "hangs") await forever();
console.log('A banner\n{"level":"info"}');

const OPTIONS = ["allow_always", "allow_once", "reject_always", "reject_once"].map((kind) => ({
  kind,
  optionId: kind,
  name: kind,
}));
const state = { mode: "yolo", model: "small", startedIn: process.cwd(), cwd: "", prompts: [] };
let [server, mcp, lastId, cancel] = [undefined, undefined, 0, new AbortController()];

async function connect() {
  const { Client } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const client = new Client({ name: "agent", version: "1" }, { capabilities: { elicitation: { form: {} } } });
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { approve: true, allow: true } }));
  await client.connect(new StdioClientTransport({ command: server.command, args: server.args }));
  return client;
}

const connected = () => (mcp ??= connect());

/** Plays a prompt's steps, and replies with a JSON list of their results. */
async function play({ params: { sessionId, prompt }, client }) {
  const update = (sessionUpdate, fields) =>
    client.notify("session/update", { sessionId, update: { sessionUpdate, ...fields } });
  const say = (text, kind = "message") => update(`agent_${kind}_chunk`, { content: { type: "text", text } });
  async function call(fields, asks) {
    const toolCallId = `call-${++lastId}`;
    await update("tool_call", { toolCallId, title: "A call", status: "pending", ...fields });
    const answer =
      asks &&
      (await client.request("session/request_permission", { sessionId, toolCall: { toolCallId }, options: OPTIONS }));
    const chosen = answer ? answer.outcome.optionId : "unasked";
    await update("tool_call_update", {
      toolCallId,
      status: /^reject/.test(chosen) ? "failed" : "completed",
      rawOutput: "done",
    });
    return chosen;
  }
  const steps = {
    say: async (pieces) => void (await Promise.all([pieces].flat().map((piece) => say(piece)))),
    think: (text) => say(text, "thought"),
    ask: (fields) => call(fields, true),
    do: (fields) => call(fields, false),
    async replace([name, from, to]) {
      const path = join(state.cwd, name);
      const content = readFileSync(path, "utf8").replace(from, to);
      if ((await call({ kind: "edit", rawInput: { path, content } }, true)) === "allow_once")
        writeFileSync(path, content);
    },
    state: () => state,
    blocks: () => prompt.slice(0, -1),
    cost: (amount) => update("usage_update", { used: 1, size: 10, cost: { amount, currency: "USD" } }),
    list: async () => (await (await connected()).listTools()).tools.map(({ name }) => name),
    async mcp([name, input]) {
      await call({ kind: "other", title: `mcp__${server.name}__${name}`, rawInput: input }, true);
      return (await (await connected()).callTool({ name, arguments: input })).content[0].text;
    },
    child: () => void notePid(spawn("sleep", ["600"], { detached: true, stdio: "ignore" }).pid),
    wait: () => cancel.signal.aborted || once(cancel.signal, "abort"),
    hang: forever,
    exit: (status) => process.exit(status),
    fail: (message) => Promise.reject(RequestError.internalError(undefined, message)),
  };
  cancel = new AbortController();
  const { text } = prompt.at(-1);
  state.prompts.push(text);
  const found = [];
  for (const step of JSON.parse(text.split("\n").findLast((line) => /^\[[{\]]/.test(line)))) {
    const [[name, argument]] = Object.entries(step);
    found.push(await steps[name](argument));
  }
  if (cancel.signal.aborted) return { stopReason: "cancelled" };
  const told = found.filter((one) => one !== undefined);
  if (told.length > 0) await say(JSON.stringify(told));
  return {
    stopReason: "end_turn",
    usage: { totalTokens: 1500, inputTokens: 1000, outputTokens: 200, cachedReadTokens: 300 },
  };
}

agent({ name: "test" })
  .onRequest("initialize", () => ({
    protocolVersion: PROTOCOL_VERSION,
    agentCapabilities: { promptCapabilities: { image: true } },
    authMethods: [{ id: "login", name: "Log in", description: "Run `agent login`" }],
  }))
  .onRequest("session/new", ({ params }) => {
    if (fault === "signed-out") throw RequestError.authRequired();
    [[server], state.cwd] = [params.mcpServers, params.cwd];
    const options = ["small", "large"].map((value) => ({ value, name: value }));
    return {
      sessionId: "one",
      modes: { currentModeId: state.mode, availableModes: ["yolo", "default"].map((id) => ({ id, name: id })) },
      configOptions: [
        { id: "model", name: "Model", category: "model", type: "select", currentValue: "small", options },
      ],
    };
  })
  .onRequest("session/set_mode", ({ params }) => void Object.assign(state, { mode: params.modeId }))
  .onRequest(
    "session/set_config_option",
    ({ params }) => Object.assign(state, { model: params.value }) && { configOptions: [] },
  )
  .onRequest("session/prompt", play)
  .onNotification("session/cancel", () => cancel.abort())
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)))
  .closed.then(() => process.exit());
