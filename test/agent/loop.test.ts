import { expect, test } from "vitest";
import { failure, startAgent } from "./support.ts";

/** The results that a model reads after making these calls. */
async function resultsOf(calls, setUp, options = {}) {
  let seen = [];
  const script = ({ index, results }) => {
    seen = results;
    return index === 0 ? { calls } : { text: "Done." };
  };
  await using agent = await startAgent({ script, ...options });
  setUp(agent);
  expect(await agent.prompt("Go")).toEqual({ ok: true, output: "Done." });
  return { results: seen, refused: agent.of("tool.refused").map(({ error }) => error.code) };
}

test("unknown tools, invalid input and vetoes go through the kernel and back to the model", async () => {
  const parameters = { type: "object", properties: { n: { type: "number" } } };
  const calls = [{ tool: "nothing", input: {} }, ...["1", 13, 2].map((n) => ({ tool: "half", input: { n } }))];
  const { results, refused } = await resultsOf(calls, (agent) => {
    agent.tool("half", ({ n }) => n / 2, { parameters });
    agent.ctx.gate(["half"], ({ input }) => input.n === 13 && Promise.reject(new Error("Unlucky.")));
  });
  expect(refused).toEqual(["unknown_tool", "invalid_input", "vetoed"]);
  expect(results).toEqual([
    { tool: "nothing", isError: true, text: expect.stringMatching(/^unknown_tool: /) },
    { tool: "half", isError: true, text: expect.stringMatching(/^invalid_input: .*"n"/) },
    { tool: "half", isError: true, text: "vetoed: Unlucky." },
    { tool: "half", isError: false, text: "1" },
  ]);
});

test("a prompt that can't run is a result, and calls no model", async () => {
  await using unconfigured = await startAgent({});
  expect(await unconfigured.prompt("Go")).toEqual(failure("no_model", "ANTHROPIC_API_KEY"));
  await using agent = await startAgent({ script: () => ({}) });
  expect(await agent.prompt(" ")).toEqual(failure("invalid_input"));
  expect(await agent.prompt("Go", AbortSignal.abort())).toEqual(failure("cancelled"));
  expect(agent.of("model.start")).toEqual([]);
});

test("a script that throws is a model error", async () => {
  await using agent = await startAgent({ script: () => Promise.reject(new Error("Lost my place.")) });
  expect(await agent.prompt("Go")).toEqual(failure("model_error", "Lost my place."));
});

test("a second prompt is refused while one runs, and unloading stops the first", async () => {
  const asked = Promise.withResolvers();
  const agent = await startAgent({ script: () => new Promise(() => asked.resolve()) });
  const first = agent.prompt("One");
  await asked.promise;
  expect(await agent.prompt("Two")).toEqual(failure("busy"));
  await agent[Symbol.asyncDispose]();
  expect(agent.of("agent.end")).toMatchObject([failure("cancelled")]);
  expect(await first).toEqual(failure("cancelled"));
});
