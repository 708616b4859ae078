import { expect, test } from "vitest";
import { startModel } from "../support/model.ts";
import { command, steps, withAgents } from "./support.ts";

const task = (prompt) => ({ tool: "task", input: { prompt } });

test("prompts and tasks go where the first route that fits says, and a project's file has no say", async () => {
  await using model = await startModel([
    { text: "Cheap" },
    { calls: [task(`Review it\n${steps({ do: command("ls") }, { say: "Looks good" })}`)] },
    { calls: [task("Search for it")] },
    { text: "Found" },
    { text: "Done" },
  ]);
  const routes = [
    { for: "prompt", match: "^quick", model: "cheap" },
    { for: "task", match: "^review", runtime: "test" },
    { match: "search", model: "searcher" },
  ];
  const files = { "RHO.md": "---\nruntime: dies\nroutes: [{ runtime: dies }]\n---\n" };
  using at = withAgents({ routes, model: "usual", baseUrl: model.baseUrl }, files);
  await using rho = await at.open();
  expect(rho.app.agent.warnings).toEqual(Array(2).fill(expect.stringContaining("only you can set that")));
  expect(await rho.app.agent.prompt("Quick search")).toEqual({ ok: true, output: "Cheap" });
  expect(await rho.app.agent.prompt("Review all of it")).toEqual({ ok: true, output: "Done" });

  expect(model.requests.map(({ model }) => model)).toEqual(["cheap", "usual", "usual", "searcher", "usual"]);
  expect(model.requests.flatMap(({ results }) => results)).toEqual([expect.stringContaining("Looks good"), "Found"]);
  expect(rho.seen("route.chosen")).toMatchObject([
    { route: 1, to: "cheap" },
    { route: 2, to: "test", agent: "task-1" },
    { route: 3, to: "searcher", agent: "task-2" },
  ]);
  expect(rho.seen("tool.start")[1]).toMatchObject({ tool: "bash", caller: "task-1" });
  expect([at.pids().length, at.alive()]).toEqual([1, []]);
});

test("the fallback gets only what can have had no effect, and a flag comes before the routes", async () => {
  await using model = await startModel([
    { text: "One" },
    { text: "Two" },
    { text: "Three" },
    { text: "Four" },
    { error: { status: 400, message: "No" } },
  ]);
  const fallback = { model: "spare" };
  const routes = [
    { match: "missing", runtime: "no-such-agent", fallback },
    { runtime: "test", fallback },
    { model: "planner", fallback: { runtime: "test" } },
  ];
  using at = withAgents({ routes, model: "usual", baseUrl: model.baseUrl });
  await using rho = await at.open();
  expect(await rho.app.agent.prompt("It is missing")).toEqual({ ok: true, output: "One" });
  expect(await rho.app.agent.prompt(steps({ fail: "Overloaded" }))).toEqual({ ok: true, output: "Two" });
  expect(rho.seen("agent.retry")).toMatchObject([
    { reason: "fallback", model: "spare", error: { code: "runtime_unavailable" } },
    { error: { code: "model_error", message: expect.stringContaining("Overloaded") } },
  ]);
  const notAgain = { error: { message: expect.stringContaining("It was not run again on spare") } };
  expect(await rho.play({ do: command("make") }, { fail: "Overloaded" })).toMatchObject(notAgain);
  expect(await rho.play({ exit: 1 })).toMatchObject(notAgain);

  await using fixed = await at.open({ runtime: "rho" });
  expect(await fixed.app.agent.prompt("It is missing")).toEqual({ ok: true, output: "Three" });

  // Where no other agent may work, the routes to models still hold.
  await using planning = await at.open({ ownAgentFor: "Plan mode" });
  expect(await planning.app.agent.prompt("It is missing")).toEqual({ ok: true, output: "Four" });
  expect(await planning.play({ say: "Here" })).toMatchObject({ error: { code: "model_error" } });
  expect(planning.seen("route.chosen", "agent.retry")).toMatchObject(Array(2).fill({ route: 3, to: "planner" }));
  expect(model.requests.map(({ model }) => model)).toEqual(["spare", "spare", "usual", "planner", "planner"]);
});

test.for([
  [{ routes: [{ match: "(", model: "a" }] }, {}, "the match of route 1 is wrong"],
  [{ routes: [{ match: "a" }] }, {}, "route 1 needs a runtime or a model"],
  [{ runtime: "test", capabilities: ["pi-runtime"] }, {}, "capabilities that your settings leave out"],
  [{}, { runtime: "test", ownAgentFor: "Plan mode" }, "Plan mode is for rho's own agent"],
  [{}, { runtime: "test", continue: true }, "--continue is for rho's own agent"],
])("%j with %j is refused", async ([settings, flags, message]) => {
  using at = withAgents(settings);
  await expect(at.open(flags)).rejects.toThrow(message);
});
