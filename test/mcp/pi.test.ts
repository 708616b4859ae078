// The real pi, set up by `rho mcp install`, with a scripted model.
import { join } from "node:path";
import { expect, test } from "vitest";
import { type ModelTurn, type SeenRequest, startModel } from "../support/model.ts";
import { plugin, project, start } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";

const PI = join(import.meta.dirname, "../../node_modules/.bin/pi");
const MAX_TURNS = 200;

const call = (tool: string, input = {}) => ({ calls: [{ tool: `mcp__rho__${tool}`, input }] });

/** pi lists the tools again in the background, so a change may take some turns to reach the model. */
async function* untilOffered(isOffered: boolean) {
  while ((yield call("plugin_status")).tools.includes("mcp__rho__greet") !== isOffered);
}

async function* story(at): AsyncGenerator<ModelTurn, ModelTurn, SeenRequest> {
  const content = plugin("greet", 'if (input.crash) throw new Error("boom"); return "Hello, " + input.name;');
  yield call("plugin_write", { path: "greet.ts", content });
  const proposed = yield call("plugin_propose", { note: "Greets" });
  expect(proposed.results[0]).toContain("rho approve");
  expect(proposed.tools).not.toContain("mcp__rho__greet");

  const { digest } = await at.json("review");
  expect(await at.json("approve", "--digest", digest)).toMatchObject({ generation: 2 });
  yield* untilOffered(true);
  expect((yield call("greet", { name: "Ada" })).results).toEqual(["Hello, Ada"]);

  for (let crash = 0; crash < 3; crash++) expect((yield call("greet", { crash: true })).results[0]).toContain("boom");
  yield* untilOffered(false);
  expect((yield call("plugin_status", { name: "greet" })).results[0]).toContain("reverted");
  return { text: "It was reverted." };
}

test("pi writes a plugin, calls it once a person has approved it, and sees it go after a revert", async () => {
  using at = project();
  at.save("greet.ts", plugin("greet", "return 1;", { version: "0.1.0", tool: "wave" }));
  await at.cli("approve", "--digest", (await at.json("propose")).proposal.digest);
  const turns = story(at);
  await using model = await startModel(Array(MAX_TURNS).fill(async (request) => (await turns.next(request)).value));
  const mock = { baseUrl: model.baseUrl, api: "openai-completions", apiKey: "none", models: [{ id: "scripted" }] };
  writeFiles(at.base, { ".pi/agent/models.json": JSON.stringify({ providers: { mock } }) });
  expect(await at.json("mcp", "install", "pi")).toMatchObject({ change: "added" });

  // pi gets RHO_HOME only from the entry. pi's --approve trusts the project's file.
  await using pi = start(
    [process.execPath, PI, "--offline", "--approve", "--no-session", "--model", "mock/scripted", "-p", "Greet Ada."],
    { cwd: at.root, env: { PATH: at.env.PATH, HOME: at.base } },
  );
  // A failed assertion in the scripted model reaches pi as a model error, which pi prints.
  expect(await pi.done).toEqual({ status: 0, stdout: "It was reverted.\n", stderr: "" });
  expect(model.requests[0].tools).toContain("mcp__rho__plugin_guide");
  expect((await at.json("status")).plugins).toMatchObject([{ version: "0.1.0" }]);
});
