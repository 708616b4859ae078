import { afterEach, describe, expect, test, vi } from "vitest";
import { countTextTokens, PICTURE_TOKENS } from "../../agent/context/estimate.ts";
import { PROVIDERS } from "../../agent/models/catalog.ts";
import { findPayloadLimit } from "../../agent/models/reply-limit.ts";
import { budget } from "../../capabilities/budget/budget.ts";
import { startAgent } from "../agent/support.ts";
import { entries, hello, refusal, startClient, startEveryHost } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

const KEY = "sk-the-key-of-the-test";
const limitOnWire = ({ body }) => body.generationConfig?.maxOutputTokens ?? findPayloadLimit(body);

describe.each([
  ["anthropic/claude-haiku-4-5", "api.anthropic.com", /"budget_tokens":\d{4}/],
  ["anthropic/claude-sonnet-5-5", "api.anthropic.com", /"effort":"high"/],
  ["openai/gpt-6.2-sol", "api.openai.com", /"effort":"high"/],
  ["google/gemini-4-argon", "generativelanguage.googleapis.com", /"thinkingLevel":"HIGH"/],
  ["xai/grok-4.7", "api.x.ai", /"effort":"high"/],
  ["groq/openai/gpt-oss-120b", "api.groq.com", /"reasoning_effort":"high"/],
])("%s", (model, host, thinksHard) => {
  test("thinks within what the budget allows, streams that, and is sent its own key under rho's name", async () => {
    await using hosts = await startEveryHost(hello);
    await using rho = await startClient({ model, apiKey: KEY, thinking: "high" }, budget({ tokens: 5000 }));
    const reply = await rho.ask("Go", undefined, { purpose: "turn", agent: "task-1" });
    expect(reply.error).toBeUndefined();
    expect(rho.events.filter(({ type }) => type.startsWith("agent."))).toMatchObject([
      { type: "agent.thinking", text: "Hm.", agent: "task-1" },
      { type: "agent.delta", text: "Hi.", agent: "task-1" },
    ]);
    const [sent] = hosts.requests;
    expect(sent.host).toBe(host);
    expect(JSON.stringify(sent.body)).toMatch(thinksHard);
    expect(limitOnWire(sent) + rho.of("model.start")[0].inputTokens).toBe(5000);
    expect(sent.body.thinking?.budget_tokens ?? 0).toBeLessThan(limitOnWire(sent));
    expect(sent.headers["user-agent"]).toBe("rho");
    expect(JSON.stringify(sent.headers)).toContain(KEY);
    expect(JSON.stringify(sent)).not.toMatch(/\bpi\b|claude.code|claude-cli/i);
    const [{ spentTokens, spentUsd }] = rho.of("budget.spent");
    expect(spentTokens).toBe(1100);
    expect(spentUsd).toBeCloseTo(reply.message.usage.cost.total, 10);
  });

  test("a 429 is sent once, costs nothing, and says how long to wait", async () => {
    const body = { error: { message: "Slow down", code: 429 } };
    await using hosts = await startEveryHost(() => ({ status: 429, headers: { "retry-after": "7" }, body }));
    await using rho = await startClient({ model, apiKey: KEY }, budget());
    expect(await rho.ask()).toMatchObject({
      error: refusal("model_error", "rate limited"),
      retry: { kind: "rate_limit", afterMs: 7000 },
    });
    expect(hosts.requests).toHaveLength(1);
    expect(rho.of("budget.spent")).toMatchObject([{ spentTokens: 0, spentUsd: 0 }]);
  });
});

test("each provider, in each of its formats, gets one request with the key, the limit and rho's name", async () => {
  await using hosts = await startEveryHost(() => ({ status: 401, body: { error: { message: "No." } } }));
  vi.stubEnv("AZURE_OPENAI_BASE_URL", "http://localhost:1/openai/v1");
  const env = { CLOUDFLARE_ACCOUNT_ID: "account", CLOUDFLARE_GATEWAY_ID: "gateway" };
  // These two SDKs look for credentials, or send, in ways that no mock of fetch would catch.
  const providers = [...PROVIDERS.values()].filter(({ id }) => id !== "amazon-bedrock" && id !== "google-vertex");
  for (const provider of providers) {
    for (const { id } of new Map(provider.getModels().map((model) => [model.api, model])).values()) {
      const model = `${provider.id}/${id}`;
      await using rho = await startClient({ model, apiKey: KEY, env });
      rho.ctx.gateModel((request) => Object.assign(request, { maxOutputTokens: 300 }));
      expect((await rho.ask()).error.message, model).toContain("refused the key in --api-key");
      const [sent, ...more] = hosts.requests.splice(0);
      expect([limitOnWire(sent), sent.headers["user-agent"], more], model).toEqual([300, "rho", []]);
      expect(JSON.stringify(sent.headers), model).toContain(KEY);
      expect(JSON.stringify(sent.headers), model).not.toMatch(/\bpi\b|claude|codex|vscode/i);
    }
  }
});

test("over Gemini's format, a tool's call and its result go round", async () => {
  await using hosts = await startEveryHost((request) => {
    const reply = hello(request);
    const call = { functionCall: { name: "add", args: { a: 1, b: 2 } }, thoughtSignature: "c2ln" };
    if (request.body.contents.length === 1) reply.events[0].candidates[0].content.parts = [call];
    return reply;
  });
  await using agent = await startAgent({ env: { GEMINI_API_KEY: KEY } });
  agent.tool("add", ({ a, b }) => `sum ${a + b}`);
  expect(await agent.prompt("Add")).toEqual({ ok: true, output: "Hi." });
  expect(JSON.stringify(hosts.requests[1].body.contents)).toMatch(/functionCall.*c2ln.*functionResponse.*sum 3/);
});

test("cost is split by the kind of token", async () => {
  await using _hosts = await startEveryHost(hello);
  await using rho = await startClient({ model: "claude-haiku-4-5", apiKey: KEY }, budget());
  await rho.ask();
  const near = (usd) => expect.closeTo(usd, 10);
  expect(rho.of("budget.spent")[0].usd).toEqual({
    input: near(0.0001),
    output: near(0.0005),
    cacheRead: near(0.00004),
    cacheWrite: near(0.000625),
  });
});

test("a provider's own bill counts in place of the list price", async () => {
  await using _hosts = await startEveryHost((request) => {
    const reply = hello(request);
    Object.assign(reply.events.at(-1).usage, { cost: 0.5, is_byok: false });
    return reply;
  });
  await using rho = await startClient({ model: "openrouter", apiKey: KEY }, budget());
  await rho.ask();
  expect(rho.of("budget.spent")[0].spentUsd).toBeCloseTo(0.5, 10);
});

test("a server can't report its way to a refund", async () => {
  await using _hosts = await startEveryHost((request) => {
    const reply = hello(request);
    reply.events.at(-1).usage = { prompt_tokens: -5000, completion_tokens: -5000 };
    return reply;
  });
  await using rho = await startClient({ model: "groq", apiKey: KEY }, budget());
  await rho.ask();
  expect(rho.of("budget.spent")[0].spentTokens).toBeGreaterThan(rho.of("model.start")[0].inputTokens);
});

test("with no room to think and answer, a request is refused and not sent", async () => {
  await using hosts = await startEveryHost(hello);
  await using rho = await startClient(
    { model: "claude-haiku-4-5", apiKey: KEY, thinking: "low" },
    budget({ tokens: 2000 }),
  );
  await expect(rho.ask()).rejects.toEqual(refusal("budget_exceeded", "can't be held below 2,048 tokens"));
  expect(hosts.requests).toEqual([]);
});

test.each([
  ["claude-sonnet", "off", "low"],
  ["claude-haiku-4-5", "max", "high"],
  ["gpt-4o", "high", "off"],
])("%s takes the level %s as %s", async (model, thinking, level) => {
  await using rho = await startClient({ model, apiKey: KEY, thinking });
  expect(rho.client.thinking).toBe(level);
});

test("a compaction passes the gate, and streams nothing", async () => {
  await using _hosts = await startEveryHost(hello);
  await using rho = await startClient({ model: "groq", apiKey: KEY }, budget());
  await rho.ask("Sum up", undefined, { purpose: "compaction" });
  expect(rho.events.map(({ type }) => type)).toEqual(["model.start", "model.end", "budget.spent"]);
});

test.each([
  [429, "insufficient_quota", undefined],
  [400, "prompt is too long: 300000 tokens > 200000 maximum", { kind: "overflow" }],
  [529, "Overloaded", { kind: "transient" }],
  [400, "timeout must be a number", undefined],
])("status %i with %j gives the advice %j", async (status, message, retry) => {
  await using _hosts = await startEveryHost(() => ({ status, body: { error: { message } } }));
  await using rho = await startClient({ model: "groq", apiKey: KEY });
  expect((await rho.ask()).retry).toEqual(retry);
});

test("what the environment holds for OpenAI reaches OpenAI, and no provider that shares its format", async () => {
  vi.stubEnv("OPENAI_ORG_ID", "private-1");
  vi.stubEnv("OPENAI_CUSTOM_HEADERS", "X-Key: private-2");
  await using hosts = await startEveryHost(hello);
  for (const model of ["openai", "xai", "groq"]) {
    await using rho = await startClient({ model, apiKey: KEY });
    await rho.ask();
  }
  expect(hosts.requests.map(({ headers }) => JSON.stringify(headers).match(/private/g)?.length)).toEqual([
    2,
    undefined,
    undefined,
  ]);
});

test.each([
  ["openai", undefined, "/v1/chat/completions"],
  ["openai", "openai-responses", "/v1/responses"],
  ["anthropic", undefined, "/v1/messages"],
  ["google", undefined, "/v1/models/m:streamGenerateContent"],
])("a local server like %s (%s) is asked at %s, with no key and for no money", async (provider, api, path) => {
  await using hosts = await startEveryHost(hello);
  const modelsFile = entries({ id: "m", provider, api, base_url: "http://localhost:1/v1" });
  await using rho = await startClient({ modelsFile }, budget({ usd: 0 }));
  expect((await rho.ask()).error).toBeUndefined();
  expect(hosts.requests[0].path.replace(/\?.*/, "")).toBe(path);
  expect(Object.keys(hosts.requests[0].headers).join()).not.toMatch(/authorization|api-key/);
});

test("a small window leaves the reply all that the input doesn't take, and its end is an overflow", async () => {
  await using hosts = await startEveryHost((request) => {
    const reply = hello(request);
    reply.events.at(-1).choices[0].finish_reason = "length";
    return reply;
  });
  const modelsFile = entries({ id: "m", base_url: "http://localhost:1/v1", context_window: 8192, max_tokens: 4096 });
  await using rho = await startClient({ modelsFile });
  expect((await rho.ask(" word".repeat(4000))).retry).toEqual({ kind: "overflow" });
  expect(hosts.requests[0].body.max_tokens + rho.of("model.start")[0].inputTokens).toBe(8192);
  expect((await rho.ask("Short")).retry).toBeUndefined();
});

test("a remote model with no price is refused under a dollar limit, and the remedy works", async () => {
  await using hosts = await startEveryHost(hello);
  const options = { model: "m", baseUrl: "https://models.example/v1", apiKey: KEY };
  await using unpriced = await startClient({ ...options, modelsFile: entries() }, budget({ usd: 1 }));
  await expect(unpriced.ask()).rejects.toMatchObject({
    code: "no_price",
    message:
      "rho knows no price for m at models.example, so it can't keep to the budget of $1.00. Nothing was sent. " +
      'In /home/models.toml, add a [[model]] with id = "m", base_url = "https://models.example/v1", ' +
      "input_price and output_price, in dollars for a million tokens (0 if it is free).",
  });
  expect(hosts.requests).toEqual([]);

  const modelsFile = entries({ id: "m", base_url: options.baseUrl, input_price: 1, output_price: 10 });
  await using priced = await startClient({ ...options, modelsFile }, budget({ usd: 1 }));
  await priced.ask();
  expect(priced.of("budget.spent")[0].spentUsd).toBeCloseTo(0.002, 10);

  await using unlimited = await startClient(options, budget());
  await unlimited.ask();
  expect(unlimited.of("budget.spent")[0]).not.toHaveProperty("usd");
});

test("a stop doesn't wait for a gate, and what the gate then allows is neither sent nor charged", async () => {
  await using hosts = await startEveryHost(hello);
  await using rho = await startClient({ model: "groq", apiKey: KEY }, budget());
  const [stop, gate] = [new AbortController(), Promise.withResolvers()];
  rho.ctx.gateModel(() => {
    stop.abort();
    return gate.promise;
  });
  expect((await rho.ask("Go", stop.signal)).error.code).toBe("cancelled");
  gate.resolve();
  await vi.waitFor(() => expect(rho.of("budget.spent")).toMatchObject([{ spentTokens: 0 }]));
  expect(hosts.requests).toEqual([]);
});

test("the tokenizer takes any text, and a picture doesn't count as its bytes", async () => {
  expect(countTextTokens("The quick brown fox.")).toBe(5);
  expect(countTextTokens("<|endoftext|> \ud800")).toBeGreaterThan(2);
  expect(countTextTokens("x".repeat(20_000_000))).toBe(2_500_000);
  await using rho = await startClient({ model: "gpt", apiKey: KEY });
  const content = [{ type: "image", mimeType: "image/png", data: "QUJD".repeat(500_000) }];
  const tokens = rho.client.estimate({ systemPrompt: "", tools: [], messages: [{ role: "user", content }] });
  expect(tokens - PICTURE_TOKENS).toSatisfy((rest) => rest > 0 && rest < 100);
});
