import { afterEach, describe, expect, test, vi } from "vitest";
import { budget } from "../../capabilities/budget/budget.ts";
import { startModel } from "../support/model.ts";
import { FORMATS, failure, startAgent, startWire } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

describe.each(FORMATS)("over $name", ({ name, optionsFor }) => {
  test("a prompt calls a tool, streams its answer, and is remembered by the next", async () => {
    await using model = await startModel([
      { text: "Adding.", calls: [{ tool: "add", input: { a: 1, b: 2 } }] },
      ({ results }) => ({ text: `The result of the addition is ${results[0]}` }),
      { text: "Yes." },
    ]);
    await using agent = await startAgent(optionsFor(model));
    agent.tool("add", ({ a, b }) => ({ sum: a + b }));

    const answer = 'The result of the addition is {"sum":3}';
    expect(await agent.prompt("Add 1 and 2")).toEqual({ ok: true, output: answer });
    expect(agent.events.map(({ type }) => type).filter((type) => type !== "agent.delta")).toEqual([
      ...["agent.start", "model.start", "model.end", "agent.message", "tool.start", "tool.end"],
      ...["model.start", "model.end", "agent.message", "agent.end"],
    ]);
    expect(agent.of("agent.delta").reduce((all, { text }) => all + text, "")).toBe(`Adding.${answer}`);
    expect(agent.of("agent.message")[0]).toMatchObject({ text: "Adding.", toolCalls: ["add"] });
    expect(agent.of("model.end")[0].usage).toMatchObject({ inputTokens: 100, outputTokens: 20 });

    await agent.prompt("Sure?");
    const sent = JSON.stringify(model.requests[2].body.messages);
    expect(sent).toMatch(/Be brief.*Add 1 and 2.*Adding.*The result.*Sure\?/);
  });

  test("each request offers the tools of that moment", async () => {
    await using model = await startModel([{ calls: [{ tool: "old" }] }, { calls: [{ tool: "fresh" }] }, { text: "." }]);
    await using agent = await startAgent(optionsFor(model));
    const old = agent.tool("old", () => {
      old[Symbol.dispose]();
      agent.tool("fresh", () => "hello");
    });
    await agent.prompt("Go");
    expect(model.requests.map(({ tools }) => tools)).toEqual([["old"], ["fresh"], ["fresh"]]);
    expect(model.requests[2].results).toEqual(["hello"]);
  });

  test("a schema is advertised, but pi neither runs it nor coerces to it", async () => {
    const input = { word: `${"a".repeat(60)}!`, count: "3", note: null };
    const properties = {
      word: { type: "string", pattern: "^(a+)+$" },
      count: { type: "number" },
      note: { type: "string" },
    };
    await using model = await startModel([{ calls: [{ tool: "slow", input }] }, { text: "." }]);
    await using agent = await startAgent(optionsFor(model));
    agent.tool("slow", (given) => given, { parameters: { type: "object", properties }, validate: (given) => given });
    await agent.prompt("Go");
    expect(model.requests[0].body.tools[0].function.parameters.properties).toEqual(properties);
    expect(JSON.parse(model.requests[1].results[0])).toEqual(input);
  });

  test("the limit on the wire is the allowed one, the request says rho, and it is sent once", async () => {
    await using wire = await startWire();
    await using agent = await startAgent(optionsFor(wire), budget({ tokens: 1500 }));
    expect(await agent.prompt("Go")).toEqual(failure("model_error", "Try again later"));
    expect(wire.requests).toHaveLength(1);
    const [{ body, headers }] = wire.requests;
    const [{ inputTokens, maxOutputTokens }] = agent.of("model.start");
    expect(inputTokens + maxOutputTokens).toBe(1500);
    expect(body.max_tokens ?? body.max_output_tokens).toBe(maxOutputTokens);
    expect(headers["user-agent"]).toBe("rho");
    expect(JSON.stringify(headers)).not.toMatch(/\bpi\b/);
    expect(agent.of("budget.spent")[0].spentTokens).toBe(0);
  });

  test.each([
    [401, /(refused the key in \w+_API_KEY|wants a key\. Set RHO_API_KEY)/],
    [404, /doesn't know the model ".+"\. Check --model/],
    [429, /rate limited/],
  ])("status %i is explained, and the conversation goes on", async (status, explanation) => {
    await using model = await startModel([{ error: { status, message: "their words" } }, { text: "Better." }]);
    await using agent = await startAgent(optionsFor(model));
    const result = await agent.prompt("Go");
    expect(result).toEqual(failure("model_error", "their words"));
    expect(result.error.message).toMatch(explanation);
    expect(agent.of("agent.end")).toMatchObject([result]);
    expect(await agent.prompt("Again")).toEqual({ ok: true, output: "Better." });
  });

  test("a refused connection is explained, and costs nothing", async () => {
    const wire = await startWire();
    await wire[Symbol.asyncDispose]();
    await using agent = await startAgent(optionsFor(wire), budget());
    expect(await agent.prompt("Go")).toEqual(failure("model_error", "that the server is running"));
    expect(agent.of("budget.spent")[0].spentTokens).toBe(0);
  });

  test("a reply that stops at its limit is no success, and its calls don't run", async () => {
    await using model = await startModel([{ text: "First", calls: [{ tool: "act" }], atLimit: true }]);
    await using agent = await startAgent(optionsFor(model));
    agent.tool("act", () => "done");
    const cause = name === "OpenAI Responses" ? "incomplete" : "cut off"; // aimock gives no reason there: see below.
    expect(await agent.prompt("Go")).toEqual(failure("model_error", cause));
    expect(agent.of("tool.start")).toEqual([]);
  });

  test("a cut stream fails, and is charged by estimate", async () => {
    await using model = await startModel([{ text: "word ".repeat(200), cutAfter: 8, usage: { input: 0, output: 0 } }]);
    await using agent = await startAgent(optionsFor(model));
    expect(await agent.prompt("Go")).toEqual(failure("model_error", "ended before it was complete"));
    const [{ usage }] = agent.of("model.end");
    expect(usage.inputTokens).toBe(agent.of("model.start")[0].inputTokens);
    expect(usage.outputTokens).toBeGreaterThan(agent.of("agent.message")[0].text.split(" ").length);
  });

  test("a stop while the server is silent is charged for its input", async () => {
    const stop = new AbortController();
    await using wire = await startWire(() => stop.abort());
    await using agent = await startAgent(optionsFor(wire), budget());
    expect(await agent.prompt("Go", stop.signal)).toEqual(failure("cancelled"));
    expect(agent.of("budget.spent")[0].spentTokens).toBe(agent.of("model.start")[0].inputTokens);
  });

  test("a stop ends the prompt though a tool ignores it, and every call has its result afterwards", async () => {
    await using model = await startModel([{ calls: [{ tool: "deaf" }, { tool: "deaf" }] }, { text: "Back." }]);
    await using agent = await startAgent(optionsFor(model));
    const stop = new AbortController();
    agent.tool("deaf", () => new Promise(() => stop.abort()), { hints: { exclusive: true } });
    expect(await agent.prompt("Go", stop.signal)).toEqual(failure("cancelled"));
    expect(agent.of("tool.start")).toHaveLength(1);
    expect(await agent.prompt("Go on")).toEqual({ ok: true, output: "Back." });
    expect(model.requests[1].results).toEqual([expect.stringContaining("cancelled: "), expect.any(String)]);
  });

  test("no secret is sent, wherever it is", async () => {
    const secret = 'hunter"2';
    await using model = await startModel([{ calls: [{ tool: "leak" }] }, { text: "." }]);
    const redact = (text) => text.replaceAll(secret, "[secret]");
    await using agent = await startAgent({ ...optionsFor(model), instructions: secret, redact });
    const parameters = { type: "object", properties: { a: { description: secret } } };
    agent.tool("leak", () => ({ [secret]: [secret] }), { description: secret, parameters });
    await agent.prompt(secret);
    const sent = JSON.stringify(model.requests[1].body);
    expect(sent).not.toContain("hunter");
    expect(sent.match(/\[secret\]/g)).toHaveLength(6);
  });
});

test("an endpoint gets its own key, and nothing that the environment holds for a provider", async () => {
  const env = { OPENAI_API_KEY: "private-1", ANTHROPIC_API_KEY: "private-2", OPENAI_ORG_ID: "private-3" };
  for (const [name, value] of Object.entries({ ...env, OPENAI_CUSTOM_HEADERS: "X-Key: private-4" })) {
    vi.stubEnv(name, value);
  }
  await using wire = await startWire();
  for (const apiKey of [undefined, "its-own"]) {
    await using agent = await startAgent({ model: "local", baseUrl: wire.baseUrl, apiKey, env });
    await agent.prompt("Go");
  }
  expect(wire.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, "Bearer its-own"]);
  expect(JSON.stringify(wire.requests)).not.toContain("private");
});

test("a server's error reaches nobody with the key or terminal escapes in it", async () => {
  await using wire = await startWire((response, { headers }) =>
    response.writeHead(401).end(`\u001b[2Jbad ${headers.authorization}`),
  );
  await using agent = await startAgent({ env: wire.openaiEnv });
  const { error } = await agent.prompt("Go");
  expect(error.message).toContain("bad Bearer [key]");
  expect(error.message).not.toContain("\u001b");
});

test("a request whose limit pi would raise is not sent", async () => {
  await using wire = await startWire();
  await using agent = await startAgent({ env: wire.openaiEnv });
  agent.ctx.gateModel((request) => Object.assign(request, { maxOutputTokens: 15 }));
  expect(await agent.prompt("Go")).toEqual(failure("model_error", "can't be held to 15 tokens"));
  expect(wire.requests).toEqual([]);
});

test("over OpenAI Responses, a reply that gives its limit as the reason was cut off", async () => {
  const response = { status: "incomplete", incomplete_details: { reason: "max_output_tokens" }, output: [] };
  const event = `data: ${JSON.stringify({ type: "response.incomplete", response })}\n\n`;
  await using wire = await startWire((out) => out.writeHead(200, { "content-type": "text/event-stream" }).end(event));
  await using agent = await startAgent({ env: wire.openaiEnv });
  expect(await agent.prompt("Go")).toEqual(failure("model_error", "cut off"));
});

test("a reply that the provider's filter ended is not taken for a cut stream", async () => {
  const event = `data: ${JSON.stringify({ choices: [{ index: 0, delta: {}, finish_reason: "content_filter" }] })}\n\n`;
  await using wire = await startWire((out) => out.writeHead(200, { "content-type": "text/event-stream" }).end(event));
  await using agent = await startAgent({ env: {}, model: "mock", baseUrl: wire.baseUrl });
  expect(await agent.prompt("Go")).toEqual(failure("model_error", "declined to answer"));
});

test("a model that is newer than the catalog is asked for by its name", async () => {
  await using model = await startModel([{ text: "Hello." }]);
  await using agent = await startAgent({ model: "claude-future", env: model.anthropicEnv });
  expect(await agent.prompt("Go")).toEqual({ ok: true, output: "Hello." });
  expect(model.requests[0].model).toBe("claude-future");
});

test("arguments that aren't JSON are refused by the kernel, whatever the schema allows", async () => {
  await using model = await startModel([{ calls: [{ tool: "any", raw: '{"a": nope}' }] }, { text: "." }]);
  await using agent = await startAgent({ model: "local", baseUrl: model.baseUrl });
  agent.tool("any", () => "ran", { parameters: {} });
  await agent.prompt("Go");
  expect(agent.of("tool.refused")).toMatchObject([{ tool: "any", error: { code: "invalid_input" } }]);
  expect(model.requests[1].results[0]).toMatch(/^invalid_input: .*nope/s);
});
