import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MAX_STREAM_BYTES } from "../../agent/images/stream.ts";
import { PNG } from "../attachments/files.ts";
import { startWorld } from "../attachments/support.ts";
import { refusal, signIn } from "../models/support.ts";
import { played, results, settings } from "./support.ts";

const png64 = PNG.toString("base64");
const CALL = { type: "image_generation_call", id: "ig_1" };
const COUNTS = {
  image_gen: {
    input_tokens: 50,
    input_tokens_details: { image_tokens: 0, text_tokens: 50 },
    output_tokens: 1000,
    total_tokens: 1050,
  },
};

/** The events of a drawing, as the openai package's `ResponseStreamEvent` declares them. */
function drawing(fields = {}, tool_usage = COUNTS) {
  const item = {
    ...CALL,
    status: "completed",
    result: png64,
    revised_prompt: "A red fox",
    size: "1024x1024",
    action: "edit",
    ...fields,
  };
  const usage = {
    input_tokens: 2000,
    input_tokens_details: { cached_tokens: 0 },
    output_tokens: 100,
    total_tokens: 2100,
  };
  const events = [
    { type: "response.created", response: { id: "resp_1", status: "in_progress", output: [] } },
    { type: "response.output_item.added", output_index: 0, item: { ...CALL, status: "in_progress", result: null } },
    { type: "response.image_generation_call.in_progress", output_index: 0, item_id: CALL.id },
    { type: "response.image_generation_call.generating", output_index: 0, item_id: CALL.id },
    { type: "response.image_generation_call.completed", output_index: 0, item_id: CALL.id },
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: { id: "resp_1", status: "completed", output: [item], usage, tool_usage } },
  ];
  return { events: events.map((event, sequence_number) => ({ ...event, sequence_number })) };
}

const charged = (world) => world.heard("model.end").map(({ model, usage }) => [model, usage.outputTokens]);

test("the agent draws from a reference, sees the picture and saves it, and pays for both models", async () => {
  const draw = (input) => ({ tool: "generate_image", input: { prompt: "A fox", ...input } });
  const lead = played({
    lead: [
      [draw({ path: "art/fox.png", references: ["dot.png"], size: "1024x1024", quality: "low" })],
      [
        draw({ path: ".git/hooks/a.png" }),
        draw({ path: "main.ts" }),
        draw({ references: ["../dot.png"] }),
        draw({ references: ["a.txt"] }),
      ],
      "Done.",
    ],
  });
  const answer = (request) => (request.path.endsWith("/responses") ? drawing() : lead(request));
  await using world = await startWorld({ answer, files: { "dot.png": PNG, "a.txt": "a" }, home: settings({}) });
  const rho = await world.open({ model: "lead" });
  expect(await rho.prompt("Draw")).toMatchObject({ ok: true });

  const drawings = world.requests.filter(({ host }) => host === "api.openai.com");
  expect(drawings).toMatchObject([
    { path: "/v1/responses", headers: { authorization: "Bearer sk-openai-key-of-the-test" } },
  ]);
  expect(drawings[0].body).toMatchObject({
    model: "gpt-5.6-luna",
    input: [
      {
        content: [
          { type: "input_text", text: "A fox" },
          { type: "input_image", image_url: `data:image/png;base64,${png64}` },
        ],
      },
    ],
    tools: [{ type: "image_generation", size: "1024x1024", quality: "low", output_format: "png" }],
    tool_choice: { type: "image_generation" },
    max_tool_calls: 1,
    max_output_tokens: 8000,
  });
  expect(readFileSync(join(world.root, "art/fox.png"))).toEqual(PNG);
  expect(world.sent()).toContain(png64);
  const said = [
    /edited a picture.*Created art\/fox.png.*A red fox/s,
    /^denied.*git's own/,
    /^invalid_input/,
    /^denied.*outside/,
    /not a PNG/,
  ];
  expect(results(world.requests.at(-1).body)).toEqual(said.map((pattern) => expect.stringMatching(pattern)));
  expect(world.heard("budget.spent").at(-1).spentUsd).toBeCloseTo(
    (2000 * 0.2 + 100 * 1.2 + 50 * 8 + 1000 * 30) / 1e6,
    8,
  );
  expect(world.sessions().match(/"kind":"rho.image"/g)).toHaveLength(2);
});

test("an agent with no write tool can't save a picture", async () => {
  const answer = played({ lead: [[{ tool: "generate_image", input: { prompt: "A fox", path: "fox.png" } }], "No."] });
  await using world = await startWorld({ answer, home: settings({}) });
  const env = { ...world.env, ...world.hosts.env, OPENAI_API_KEY: "sk-openai-key-of-the-test" };
  expect(await world.begin(["Draw it", "--model", "lead", "--tools", "generate_image"], { env }).done).toMatchObject({
    status: 0,
  });
  expect(results(world.requests[1].body)).toEqual([expect.stringContaining('"write" is not among your tools')]);
  expect(existsSync(join(world.root, "fox.png"))).toBe(false);
});

test("on a sign-in it falls back to a model that the account may use, and charges its estimate where there is no count", async () => {
  function answer({ path, body }) {
    const slugs = ["gpt-5.6-luna", "gpt-6-astra", "gpt-5.6-terra", "unheard-of"];
    if (path === "/v1/models") return { body: { models: slugs.map((slug) => ({ slug, visibility: "list" })) } };
    if (body.model === "gpt-5.6-luna")
      return { status: 400, body: { error: { code: "model_not_found", message: "No such model" } } };
    return { ...drawing({}, null), headers: { "x-codex-primary-used-percent": "7" } };
  }
  await using world = await startWorld({ answer, keys: { chatgpt: signIn(Date.now() + 3_600_000) } });
  const rho = await world.open();
  const { output } = await rho.call("generate_image", { prompt: "A fox", size: "2048x1024", quality: "medium" });
  expect(output).toEqual({
    text: expect.stringMatching(/^openai\/gpt-5.6-terra .*not saved/),
    pictures: [{ mimeType: "image/png", data: png64 }],
  });
  expect(world.requests.map(({ headers }) => headers.authorization)).toEqual(
    Array(3).fill("Bearer access-token-0-of-the-test"),
  );
  expect(world.sent()).not.toMatch(/max_output_tokens|max_tool_calls/);
  expect(charged(world)).toEqual([
    ["openai/gpt-5.6-luna", 0],
    ["openai/image_generation", 0],
    ["openai/gpt-5.6-terra", 100],
    ["openai/image_generation", 4000],
  ]);
  expect(world.heard("model.windows")).toMatchObject([{ windows: [{ usedPercent: 7 }] }]);
});

test("each failure names its cause, and only what may have been drawn is charged", async () => {
  const stop = new AbortController();
  const blocked = { status: "failed", result: null, error: { code: "moderation_blocked", message: "Not allowed" } };
  const cases = {
    blocked: [() => drawing(blocked, null), refusal("model_error", "drew no picture (Not allowed)"), 0],
    limited: [() => ({ status: 429, headers: { "retry-after": "9" } }), refusal("model_error", "Try again in 9 s"), 0],
    cut: [
      () => ({ events: drawing().events.slice(0, 4) }),
      refusal("model_error", "ended before it was complete"),
      12_000,
    ],
    garbage: [() => drawing({ result: "AAAA" }), refusal("model_error", "is not a picture"), 1000],
    endless: [
      () => ({ events: Array(49).fill({ type: "keepalive", pad: "x".repeat(MAX_STREAM_BYTES / 48) }) }),
      refusal("model_error", "more than 48 MB"),
      12_000,
    ],
    stopped: [() => new Promise(() => stop.abort()), refusal("cancelled"), 12_000],
  };
  await using world = await startWorld({ answer: ({ body }) => cases[body.input[0].content[0].text][0]() });
  const rho = await world.open();
  for (const [prompt, [, error, tokens]] of Object.entries(cases)) {
    expect(await rho.call("generate_image", { prompt }, { signal: stop.signal })).toMatchObject({ error });
    expect(charged(world).at(-1)).toEqual(["openai/image_generation", tokens]);
  }
  const poor = await world.open({ budgetUsd: 0.1 });
  expect(await poor.call("generate_image", { prompt: "cut" })).toMatchObject({ error: { code: "budget_exceeded" } });
  expect(world.requests).toHaveLength(6);
});

test("a drawing that never ends times out", async () => {
  await using world = await startWorld({
    answer: () => new Promise(() => undefined),
    home: settings({ images: { timeoutMs: 1000 } }),
  });
  const rho = await world.open();
  expect(await rho.call("generate_image", { prompt: "A fox" })).toMatchObject({
    error: refusal("timeout", "images.timeoutMs"),
  });
});
