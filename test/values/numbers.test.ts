// A number that a double would change is kept, or refused by its path, at every entrance.
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import * as fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { fitsDouble, parseKeepingDigits } from "../../base/numbers.ts";
import { parseField, toFields } from "../../frontends/shared/fields.ts";
import { FORMATS, failure, startAgent, startWire } from "../agent/support.ts";
import { connect, ERAS, startHttp } from "../mcp/support.ts";
import { startModel } from "../support/model.ts";
import { startRho } from "../support/rho.ts";
import { open, serve } from "../tools/support.ts";
import { answer, STRUCTURED } from "./raw-server.js";

const ID = "1917043659912705296";
const INPUT = `{"rows":[{"id":${ID}}]}`;
const REFUSAL = `input.rows[0].id is the number ${ID}, which JavaScript can't hold exactly. Put it in quotes`;

const CHANGED = [
  ...[ID, `-${ID}`, "9007199254740993", "1152921504606846976", "1917043659912705300", "1180591620717411303425"],
  ...["1e400", "-1E+400", "1e-400", "99999999999999.99", "900719925474099.12", "1.000000000000000001"],
  "0.123456789012345678",
];
const HARMLESS = [
  ...["0", "-0", "0.1", "1.0", "1.50", "1e21", "1E2", "0e999", "5e-324", "1.7976931348623157e308"],
  ...["9007199254740991", "1000000000000000000", "0.10000000000000001", "0.30000000000000004", "1.0000000000000000000"],
];

test("a literal is kept as it is written only if a double would change it", () => {
  for (const literal of CHANGED) expect(JSON.stringify(parseKeepingDigits(`[${literal}]`))).toBe(`[${literal}]`);
  for (const literal of CHANGED) expect(fitsDouble(literal), literal).toBe(false);
  for (const literal of HARMLESS) expect(parseKeepingDigits(`[${literal}, "${ID}"]`)).toEqual([Number(literal), ID]);
});

test("a print of a double fits, and no whole number comes back as another", async () => {
  const options = { seed: 1, numRuns: 2000 };
  const doubles = fc.double({ noNaN: true, noDefaultInfinity: true });
  const prints = (value) => fitsDouble(`${value}`) && fitsDouble(value.toExponential(16));
  const isIdSized = (value) => Math.abs(value) >= 2 ** 53 && Math.abs(value) < 1e21;
  await fc.assert(
    fc.property(doubles, (value) => isIdSized(value) || prints(value)),
    options,
  );
  const comesBack = (whole) => JSON.stringify(parseKeepingDigits(`${whole}`)) === `${whole}`;
  await fc.assert(fc.property(fc.bigInt(-(2n ** 64n), 2n ** 64n), comesBack), options);
});

test("a form refuses it at its field", () => {
  const [amount, rows] = toFields({ properties: { amount: { type: "number" }, rows: { type: "array" } } });
  for (const typed of [...CHANGED, "0xfffffffffffffff1"]) expect(parseField(amount, typed).fault).toContain("rounded");
  for (const typed of [...HARMLESS, " +.50 ", "0xe0"])
    expect(parseField(amount, typed)).toEqual({ value: Number(typed) });
  expect(parseField(rows, `[{"id":${ID}}]`).fault).toContain(`rows[0].id is the number ${ID}`);
});

describe("with a plugin that echoes", () => {
  let at: Awaited<ReturnType<typeof startRho>>;
  beforeAll(async () => {
    at = await startRho();
    await at.install("echo", "return input;");
  });
  afterAll(() => at[Symbol.asyncDispose]());

  test("rho call and rho try, from an argument and from stdin", async () => {
    expect(await at.json("call", "echo", INPUT)).toMatchObject(failure("invalid_input", REFUSAL));
    const tried = await at.begin(["try", "echo", "-"], { input: INPUT }).done;
    expect(tried).toMatchObject({ status: 1, stderr: expect.stringContaining(REFUSAL) });
    const quoted = await at.json("call", "echo", `{"id":"${ID}","n":[0.10000000000000001,1.0,1e21]}`);
    expect(quoted.output).toEqual({ id: ID, n: [0.1, 1, 1e21] });
  });

  test("MCP over stdio", async () => {
    const message = (id, method, params) => `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${params}}\n`;
    const hello = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } };
    const input = [
      message(0, "initialize", JSON.stringify(hello)),
      message(1, "tools/call", `{"name":"echo","arguments":${INPUT}}`),
      message(2, "tools/call", `{"name":"call_tool","arguments":{"name":"echo","input":${INPUT}}}`),
      message(3, "tools/call", `{"name":"plugin_try","arguments":{"tool":"echo","input":${INPUT}}}`),
    ].join("");
    const { stdout } = await at.begin(["mcp"], { input }).done;
    const results = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
      .filter(({ id }) => id > 0);
    const refused = { result: { isError: true, content: [{ text: expect.stringContaining(REFUSAL) }] } };
    expect(results).toMatchObject([refused, refused, refused]);
  });

  test("MCP over HTTP, in each era", async () => {
    await using server = await startHttp(at);
    for (const era of ERAS) {
      const transport = new StreamableHTTPClientTransport(new URL(server.url), {
        requestInit: { headers: { authorization: `Bearer ${server.token}` } },
        fetch: (url, init) => fetch(url, { ...init, body: init.body?.replace('"ID"', ID) }),
      });
      await using client = await connect(transport, { era, follows: false });
      expect(await client.text("echo", { rows: [{ id: "ID" }] })).toContain(`invalid_input: ${REFUSAL}`);
      // A client in JavaScript has rounded it already.
      expect(await client.text("echo", { id: Number(ID) })).toContain(
        "invalid_input: input.id is the number 1917043659912705300, which may have been rounded",
      );
      expect(await client.data("echo", { id: ID, n: 0.1 })).toEqual({ id: ID, n: 0.1 });
    }
  });

  test("the console's API", async () => {
    await using running = at.begin(["console", "--json", "--no-open"]);
    await running.sees("\n");
    const { origin, token } = JSON.parse(running.seen.stdout);
    const [headers, body] = [{ authorization: `Bearer ${token}` }, `{"tool":"echo","input":${INPUT}}`];
    const response = await fetch(`${origin}/api/call`, { method: "POST", headers, body });
    expect((await response.json()).error).toEqual(failure("invalid_input", REFUSAL).error);
  });
});

// The mock parses the arguments that it sends as Anthropic Messages, so that format has its own test.
test.each(FORMATS.slice(1))("a model's arguments over $name", async ({ optionsFor }) => {
  const raws = [INPUT, '{"amount":1.000000000000000001}', `{"id":"${ID}","n":1.0}`];
  await using model = await startModel([
    { text: "Now.", calls: raws.map((raw) => ({ tool: "echo", raw })) },
    { text: "." },
  ]);
  await using agent = await startAgent(optionsFor(model));
  agent.tool("echo", (input) => input);
  await agent.prompt("Go");
  expect(model.requests[1].results).toEqual([
    expect.stringContaining(`invalid_input: ${REFUSAL}`),
    expect.stringContaining("invalid_input: input.amount is the number 1.000000000000000001"),
    `{"id":"${ID}","n":1}`,
  ]);
  expect(JSON.stringify(model.requests[1].body)).not.toContain(`${Number(ID)}`);
});

test("a model's arguments over Anthropic Messages, cut inside the number", async () => {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const events = [
    { type: "message_start", message: { id: "m", role: "assistant", content: [], usage } },
    { type: "content_block_start", index: 0, content_block: { type: "tool_use", id: "t", name: "echo", input: {} } },
    ...[INPUT.slice(0, 24), INPUT.slice(24)].map((partial_json) => ({
      type: "content_block_delta",
      index: 0,
      delta: { type: "input_json_delta", partial_json },
    })),
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "tool_use" }, usage },
    { type: "message_stop" },
  ];
  const replies = [events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("")];
  await using wire = await startWire((response) =>
    response.writeHead(replies.length > 0 ? 200 : 400, { "content-type": "text/event-stream" }).end(replies.pop()),
  );
  await using agent = await startAgent({ env: wire.anthropicEnv });
  agent.tool("echo", (input) => input);
  await agent.prompt("Go");
  expect(agent.of("tool.refused")).toMatchObject([{ error: failure("invalid_input", REFUSAL).error }]);
});

/** The server on loopback. `frame` makes a reply's body of a message. */
async function serveRaw(type, frame) {
  const { url } = await serve(async (request, response) => {
    const reply = request.method === "POST" ? answer(await text(request)) : undefined;
    if (!reply) return response.writeHead(request.method === "POST" ? 202 : 405).end();
    response.writeHead(200, { "content-type": type }).end(frame(reply));
  });
  return { url };
}

test.each([
  ["stdio", () => ({ command: process.execPath, args: [join(import.meta.dirname, "raw-server.js")] })],
  ["HTTP", () => serveRaw("application/json", (reply) => reply.replace(",", ",\n"))],
  [
    "events",
    () => serveRaw("text/event-stream", (reply) => `: hi\r\ndata: ${reply.replace(",", ",\r\ndata: ")}\r\n\r\n`),
  ],
])("a user's MCP server over %s keeps its digits, and is sent none that were rounded", async (_, settings) => {
  const t = await open(["mcp"], {}, { settings: { mcpServers: { s: await settings() } } });
  expect(await t.output("mcp__s__get")).toBe(STRUCTURED);
  expect(await t.output("mcp__s__get", { asText: true })).toBe(STRUCTURED);
  expect(await t.output("mcp__s__get", { echoes: true })).toBe('{"echoes":true}'); // Not its default, rounded.
  expect(await t.call("mcp__s__get", parseKeepingDigits(INPUT))).toEqual(failure("invalid_input", REFUSAL));
});
