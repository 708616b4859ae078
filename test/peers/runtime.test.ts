// The real pi behind its adapter for the Agent Client Protocol, driven by the built command, with a scripted model.
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { startModel } from "../support/model.ts";
import { plugin, project } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";

const GATE = `ctx.gate(["write"], ({ input }) => {
  if (JSON.stringify(input).includes("forbidden")) throw new ToolError("Not that word.");
});`;

test("pi calls a rho plugin, and its own tools meet rho's gates", async () => {
  using at = project();
  at.save("greet.ts", plugin("greet", 'return "Hello, " + input.name;', { setup: GATE }));
  await at.json("approve", "--digest", (await at.json("propose")).proposal.digest);
  await using model = await startModel([
    { calls: [{ tool: "mcp__rho_host__greet", input: { name: "Ada" } }] },
    { calls: [{ tool: "write", input: { path: "no.txt", content: "forbidden" } }] },
    { calls: [{ tool: "bash", input: { command: "touch no.txt" } }] },
    { calls: [{ tool: "write", input: { path: "yes.txt", content: "Hello, Ada" } }] },
    { text: "Greeted." },
  ]);
  const mock = { baseUrl: model.baseUrl, api: "openai-completions", apiKey: "none", models: [{ id: "scripted" }] };
  writeFiles(at.base, {
    ".pi/agent/models.json": JSON.stringify({ providers: { mock } }),
    ".pi/agent/settings.json": JSON.stringify({
      defaultProvider: "mock",
      defaultModel: "scripted",
      quietStartup: true,
    }),
  });
  // No npm on this PATH: the adapter would ask it for pi's latest version.
  const bin = join(at.base, "bin");
  mkdirSync(bin);
  symlinkSync(process.execPath, join(bin, "node"));
  const PATH = [bin, ...[".", "../.."].map((up) => join(import.meta.dirname, up, "node_modules/.bin"))].join(delimiter);

  await using rho = at.begin(["--runtime", "pi", "--output-format", "stream-json", "Greet Ada."], {
    env: { ...at.env, PATH, PI_OFFLINE: "1" },
  });
  const lines = (await rho.done).stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines.at(-1)).toMatchObject({ type: "complete", success: true, output: "Greeted." });
  expect(model.requests[1].results).toEqual(["Hello, Ada"]);
  const results = lines.filter(({ type }) => type === "tool_result");
  expect(results.map(({ tool_name, error }) => [tool_name, error?.code])).toEqual([
    ["greet", undefined],
    ["write", "vetoed"],
    ["bash", "needs_approval"],
    ["write", undefined],
  ]);
  expect([existsSync(join(at.root, "no.txt")), readFileSync(join(at.root, "yes.txt"), "utf8")]).toEqual([
    false,
    "Hello, Ada",
  ]);
});
