import { describe, expect, test } from "vitest";
import { budget } from "../../capabilities/budget/budget.ts";
import { startModel } from "../support/model.ts";
import { scratch } from "../support/scratch.ts";
import { call, conversationOf, startKept } from "./loop-support.ts";
import { FORMATS, failure, startAgent, startWire } from "./support.ts";

const DONE = { ok: true, output: "Done." };
const LIMITED = { error: { status: 429, message: "Slow down" } };
const FAILING = { error: { status: 503, message: "Overloaded" } };
const TOO_LONG = { error: { status: 400, message: "prompt is too long: 300000 tokens > 200000 maximum" } };
const CUT = { text: "word ".repeat(200), cutAfter: 8, usage: { input: 0, output: 0 } };
const LONG = `Old reply. ${"lorem ipsum ".repeat(300)}`;

/** rho's own defaults, with pauses that take no time. */
const PATIENT = { maxRetries: undefined, rateLimitWaitMs: undefined, sleep: async () => {} };

describe.each(FORMATS)("over $name", ({ name, optionsFor }) => {
  const fallbackModel =
    { "Anthropic Messages": "anthropic/claude-other", "OpenAI Responses": "openai/gpt-other" }[name] ?? "other";

  test("a 429 is waited out, with backoff, and each attempt passes the gate", async () => {
    await using model = await startModel([LIMITED, LIMITED, LIMITED, { text: "Done." }]);
    const pauses = [];
    await using agent = await startAgent({ ...optionsFor(model), ...PATIENT, sleep: async (ms) => pauses.push(ms) });
    expect(await agent.prompt("Go")).toEqual(DONE);
    expect(agent.of("agent.retry")).toMatchObject(
      pauses.map((delayMs) => ({ reason: "rate_limit", delayMs, discarded: false })),
    );
    expect(pauses.map((ms) => Math.ceil(Math.log2(ms / 1000)) + 1)).toEqual([1, 2, 3]);
    expect(agent.of("model.start")).toHaveLength(4);
  });

  test("the server's own wait is kept to, until the next would pass the limit", async () => {
    await using wire = await startWire((response) => response.writeHead(429, { "retry-after": "120" }).end("{}"));
    await using agent = await startAgent({ ...optionsFor(wire), ...PATIENT });
    expect(await agent.prompt("Go")).toEqual(failure("model_error", "rate limited. Try again in 120 s"));
    expect(agent.of("agent.retry").map(({ delayMs }) => delayMs)).toEqual([120_000, 120_000]);
  });

  test("the fallback model takes over for the rest of the prompt", async () => {
    await using model = await startModel([LIMITED, { calls: [call("act")] }, { text: "Done." }, { text: "Done." }]);
    await using agent = await startAgent({ ...optionsFor(model), fallbackModel });
    agent.tool("act", () => "");
    expect([await agent.prompt("Go"), await agent.prompt("Again")]).toEqual([DONE, DONE]);
    expect(model.requests.map((request) => request.model.endsWith("other"))).toEqual([false, true, true, false]);
    expect(agent.of("agent.retry")).toMatchObject([{ reason: "fallback", model: expect.stringContaining("other") }]);
  });

  test("a cut stream is sent again, after an event that voids what was streamed", async () => {
    await using model = await startModel([CUT, { text: "Done." }]);
    await using agent = await startAgent({ ...optionsFor(model), ...PATIENT });
    expect(await agent.prompt("Go")).toEqual(DONE);
    const shown = agent.events.map((event) => (event.type === "agent.delta" ? event.text : event.discarded ? "|" : ""));
    expect(shown.join("")).toMatch(/^word [a-z ]*\|Done\.$/);
    expect(agent.of("agent.message")).toMatchObject([{ text: "Done." }]);
    expect(conversationOf(model.requests[1])).toEqual(["user: Go"]);
  });

  test("an overflow is compacted and sent again, and resuming gives the same conversation", async () => {
    using place = scratch();
    await using model = await startModel([
      { text: LONG },
      TOO_LONG,
      { text: "The gist." },
      { text: "Done." },
      { text: "." },
    ]);
    {
      await using agent = await startKept(place, optionsFor(model));
      await agent.prompt("First");
      expect(await agent.prompt("Second")).toEqual(DONE);
      expect(agent.of("agent.compacted")).toMatchObject([{ reason: "overflow" }]);
      expect(agent.of("agent.delta").some(({ text }) => text.includes("gist"))).toBe(false);
      expect(agent.of("model.start")).toHaveLength(4);
    }
    expect(conversationOf(model.requests[2]).join()).toMatch(/\[User\] First\s+\[Agent\] Old reply/);
    const sent = conversationOf(model.requests[3]);
    expect(sent.join("\n")).toMatch(/^user: [^[]*The gist\.[^[]*Second$/);
    await using resumed = await startKept(place, { ...optionsFor(model), continue: true });
    await resumed.prompt("Third");
    expect(conversationOf(model.requests[4])).toEqual([...sent, "assistant: Done.", "user: Third"]);
  });

  test("a stop ends a real pause before a retry", async () => {
    await using wire = await startWire((response) => response.writeHead(429, { "retry-after": "200" }).end("{}"));
    await using agent = await startAgent({ ...optionsFor(wire), rateLimitWaitMs: undefined });
    const stop = new AbortController();
    agent.ctx.on("agent.retry", () => setImmediate(() => stop.abort()));
    expect(await agent.prompt("Go", stop.signal)).toEqual(failure("cancelled"));
    expect(wire.requests).toHaveLength(1);
  });

  test("a stop in the middle of a reply is not retried, and half a reply is never sent", async () => {
    await using model = await startModel([{ ...CUT, cutAfter: 1000 }, { text: "Done." }]);
    await using agent = await startAgent({ ...optionsFor(model), ...PATIENT });
    const stop = new AbortController();
    agent.ctx.on("agent.delta", () => stop.abort());
    expect(await agent.prompt("Go", stop.signal)).toEqual(failure("cancelled"));
    expect(await agent.prompt("Again")).toEqual(DONE);
    expect(conversationOf(model.requests[1]).join()).not.toContain("word");
  });

  test.each([
    ["retry", FAILING],
    ["summary", TOO_LONG],
  ])("a budget that has run out refuses a %s", async (_, refusal) => {
    await using model = await startModel([{ text: LONG }, refusal]);
    await using agent = await startAgent({ ...optionsFor(model), ...PATIENT }, budget({ tokens: 100_000 }));
    await agent.prompt("First");
    const usage = { inputTokens: 100_000, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
    agent.ctx.on("agent.retry", () =>
      agent.ctx.callModel({ model: "another", inputTokens: 1, maxOutputTokens: 100_000 }, async () => ({ usage })),
    );
    expect(await agent.prompt("Second")).toEqual(failure("budget_exceeded"));
    expect(model.requests).toHaveLength(2);
  });
});

test("a server that keeps failing is tried five times, and a refused key once", async () => {
  await using model = await startModel([...Array(5).fill(FAILING), { error: { status: 401, message: "No" } }]);
  await using agent = await startAgent({ env: model.anthropicEnv, ...PATIENT });
  expect(await agent.prompt("Go")).toEqual(failure("model_error", "Overloaded"));
  expect(model.requests).toHaveLength(5);
  expect(await agent.prompt("Go")).toEqual(failure("model_error", "refused the key"));
  expect(model.requests).toHaveLength(6);
});

test("a fallback model that can't be used says why, at the start and when it is needed", async () => {
  await using model = await startModel([LIMITED]);
  await using agent = await startAgent({ env: model.anthropicEnv, fallbackModel: "openai/gpt-other" });
  expect((await agent.prompt("Go")).error.message).toMatch(
    /rate limited.*fallback model can't be used.*OPENAI_API_KEY/s,
  );
  expect(agent.events[0]).toMatchObject({ type: "upkeep.failed", message: expect.stringContaining("OPENAI_API_KEY") });
});

describe("compaction", () => {
  const nearlyFull = { input: 30_000, output: 20 };

  test("comes before a request that passes the threshold, and keeps the todo list and the newest call", async () => {
    using place = scratch();
    await using model = await startModel([
      { text: LONG, calls: [call("todo", { items: [{ text: "Mend it" }] })] },
      { calls: [call("act")], usage: nearlyFull },
      { text: "The gist." },
      ...Array(2).fill({ text: "Done." }),
    ]);
    await using agent = await startKept(place, { env: model.anthropicEnv, compactThreshold: 0.02 });
    agent.tool("act", () => "Acted");
    expect(await agent.prompt("Go")).toEqual(DONE);
    expect(agent.of("agent.compacted")).toMatchObject([{ reason: "threshold" }]);
    expect(model.requests[2].tools).toEqual([]);
    expect(conversationOf(model.requests[3])[0]).toContain("The gist.\n\nThe todo list:\n[ ] Mend it");
    expect(conversationOf(model.requests[3]).join()).not.toContain("Old reply");
    expect(model.requests[3].results).toEqual(["Acted"]);
  });

  test("that fails loses nothing", async () => {
    await using model = await startModel([{ text: LONG, usage: nearlyFull }, FAILING, { text: "Done." }]);
    await using agent = await startAgent({ env: model.anthropicEnv, compactThreshold: 0.02 });
    await agent.prompt("First");
    expect(await agent.prompt("Second")).toEqual(DONE);
    expect(conversationOf(model.requests[2])).toEqual(["user: First", `assistant: ${LONG}`, "user: Second"]);
  });

  test("whose own request overflows is sent again, shorter", async () => {
    await using model = await startModel([
      { text: LONG },
      TOO_LONG,
      TOO_LONG,
      { text: "The gist." },
      { text: "Done." },
    ]);
    await using agent = await startAgent({ model: "local", baseUrl: model.baseUrl });
    await agent.prompt("First");
    expect(await agent.prompt("Second")).toEqual(DONE);
    const [whole, half] = [2, 3].map((n) => conversationOf(model.requests[n]).join().length);
    expect(half).toBeLessThan(whole * 0.6);
  });

  test("is not tried for a prompt that is itself too long, which is then forgotten, also after resuming", async () => {
    using place = scratch();
    await using model = await startModel([{ text: "Hi." }, TOO_LONG, { text: "Done." }]);
    const local = { model: "local", baseUrl: model.baseUrl };
    {
      await using agent = await startKept(place, local);
      await agent.prompt("First");
      expect(await agent.prompt(LONG)).toEqual(failure("context_overflow", "shorter prompt"));
    }
    await using resumed = await startKept(place, { ...local, continue: true });
    await resumed.prompt("Short");
    expect(conversationOf(model.requests[2])).toEqual(["user: First", "assistant: Hi.", "user: Short"]);
  });
});
