import { existsSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { failure } from "../agent/support.ts";
import { serve } from "../sandbox/support.ts";
import { writeFiles } from "../setup/files.ts";
import { startModel } from "../support/model.ts";
import { eventually, plugin, project, startRho } from "../support/rho.ts";

async function startConsole(at, flags = ["--no-open"], env = {}) {
  const running = at.begin(["console", "--json", ...flags], { env: { ...at.env, ...env } });
  await running.sees("\n");
  const { origin, token } = JSON.parse(running.seen.stdout);
  const headers = { authorization: `Bearer ${token}` };
  const send = (path, body) =>
    fetch(`${origin}/api/${path}`, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  return {
    ...running,
    origin,
    token,
    send,
    api: async (path, body = undefined) => (await send(path, body)).json(),
    /** The events of a stream, as they arrive. */
    async follow(path = "events") {
      const [heard, { body }] = [[], await send(path)];
      (async () => {
        let unread = "";
        for await (const text of body.pipeThrough(new TextDecoderStream())) {
          const whole = (unread + text).split("\n\n");
          unread = whole.pop();
          for (const [, name, data] of whole.map((one) => /^event: (.*)\ndata: (.*)$/s.exec(one)))
            heard.push({ name, ...JSON.parse(data) });
        }
      })().catch(() => undefined);
      const hears = (wanted) => eventually(() => expect(heard).toContainEqual(expect.objectContaining(wanted)));
      return { heard, hears };
    },
  };
}

const statusOf = (url, headers, { method = "GET", body = undefined } = {}) =>
  new Promise((resolve, reject) =>
    request(url, { method, headers, agent: false }, (response) => resolve(response.resume().statusCode))
      .on("error", reject)
      .end(body),
  );

test("a request needs the token, the console's own Host and Origin, and input that its route takes", async () => {
  using at = project();
  const opened = join(at.base, "opened");
  writeFiles(at.base, {
    "bin/xdg-open": `#!/bin/sh\necho "$1" > ${opened}`,
    "bin/open": `#!/bin/sh\necho "$1" > ${opened}`,
  });
  await using server = await startConsole(at, [], { PATH: `${at.base}/bin:${at.env.PATH}` });
  const { origin, token, api } = server;
  const own = { authorization: `Bearer ${token}` };
  for (const [headers, status] of [
    [own, 200],
    [{ ...own, origin }, 200],
    [{}, 401],
    [{ cookie: `token=${token}` }, 401],
    [{ ...own, host: "other.example.com" }, 403],
    [{ ...own, origin: "http://127.0.0.1:1" }, 403],
    [{ ...own, origin: "null" }, 403],
  ]) {
    for (const path of ["status", "events"])
      expect([headers, await statusOf(`${origin}/api/${path}`, headers)]).toEqual([headers, status]);
  }
  const post = (body) => statusOf(`${origin}/api/approve`, own, { method: "POST", body });
  expect([await post("{"), await post("[]"), await post("x".repeat(17 * 2 ** 20))]).toEqual([400, 400, 413]);
  expect(await statusOf(`${origin}/..%2f..%2fpackage.json`, {})).toBe(404);
  expect(await api("approve")).toEqual(failure("unknown_route"));
  expect(await api("rollback", { from: 0, generaton: 0 })).toEqual(failure("invalid_input", "generaton"));
  expect(await api("diff?from=0&to=x")).toEqual(failure("invalid_input", '"to" must be integer'));
  expect(await api("review")).toEqual(failure("no_proposal"));
  expect((await server.send("status")).headers.get("content-security-policy")).toMatch(
    /^default-src 'none'; script-src 'self';/,
  );
  expect(await api("chat")).toMatchObject({ model: null, modelProblem: expect.stringContaining("ANTHROPIC_API_KEY") });

  await eventually(() => expect(existsSync(opened) && readFileSync(opened, "utf8")).toMatch(/#ticket=.+\n/));
  const [, ticket] = readFileSync(opened, "utf8").trim().split("#ticket=");
  const logIn = async (given) =>
    (await fetch(`${origin}/api/login`, { method: "POST", body: JSON.stringify({ ticket: given }) })).json();
  expect(ticket).not.toBe(token);
  expect([await logIn("guess"), await logIn(ticket), await logIn(ticket)]).toEqual([
    failure("denied"),
    { token },
    failure("denied"),
  ]);

  server.child.kill("SIGINT");
  expect((await server.done).status).toBe(0);
});

test("a program reviews, approves, calls, hears of a revert and rolls back", async () => {
  await using rho = await startRho();
  await rho.install("greet", 'return "one";');
  await using server = await startConsole(rho);
  const { api } = server;
  const [events, audit] = [await server.follow(), await server.follow("audit/events?type=plugin.crashed&last=0")];
  const propose = async (version, body) => {
    rho.save("greet.ts", plugin("greet", body, { version }));
    return (await api("propose", {})).proposal.digest;
  };
  const outdated = await propose("1.1.0", 'return "two";');
  const digest = await propose("1.2.0", 'throw new Error("Oh");');
  expect(await api("approve", { digest: outdated })).toEqual(failure("stale"));
  expect(await api("review")).toMatchObject({ digest, changes: [{ to: "1.2.0" }] });
  expect(await api("approve", { digest })).toMatchObject({ generation: 2 });

  for (let crash = 0; crash < 3; crash++) await rho.call("greet"); // In another process.
  await events.hears({ name: "status", generation: 3 });
  await audit.hears({ name: "audit", type: "plugin.crashed", plugin: "greet" });
  expect(await api("call", { tool: "greet" })).toEqual({ ok: true, output: "one" });
  expect((await api("generations")).generations[2].reason).toContain("a person in the console");
  expect((await api("plugin?name=greet")).lastCrash).toMatchObject({ line: 12, source: 'throw new Error("Oh");' });
  const { buckets } = await api("activity?plugin=greet");
  const sum = (key) => buckets.reduce((total, bucket) => total + bucket[key], 0);
  expect([sum("calls"), sum("failures")]).toEqual([4, 3]);
  expect((await api("audit?failed=true&type=tool.end&last=2")).events).toHaveLength(2);

  expect(await api("rollback?generation=0")).toMatchObject({ from: 3, changes: [{ plugin: "greet", to: null }] });
  expect(await api("rollback", { generation: 0, from: 2 })).toEqual(failure("stale"));
  expect(await api("rollback", { generation: 0, from: 3 })).toMatchObject({ generation: 4, plugins: [] });
});

test("a program prompts, steers, answers, stops, compacts, and changes the model and the session", async () => {
  using at = project();
  const site = await serve();
  const held = Promise.withResolvers();
  await using model = await startModel([
    {
      calls: [
        { tool: "read", input: { path: "log.txt" } },
        { tool: "task", input: { description: "Look", prompt: "Look" } },
      ],
    },
    { text: "Looked." },
    () => held.promise,
    { text: "Steered." },
    { text: "Goal: to test." },
    { calls: [{ tool: "bash", input: { command: `curl -s --noproxy '' ${site.url}` } }] },
    { calls: [{ tool: "bash", input: { command: "sleep 50" } }] },
    { text: "Anew." },
  ]);
  await using server = await startConsole(at, ["--no-open", "--model", "first", "--base-url", model.baseUrl]);
  const { api, token } = server;
  writeFiles(at.root, { "log.txt": server.seen.stdout });
  const { heard, hears } = await server.follow();

  const answered = api("prompt", { text: "Begin" });
  await eventually(() => expect(model.requests).toHaveLength(3));
  expect(await api("prompt", { text: "Again" })).toEqual(failure("busy"));
  expect(await api("model", { model: "second" })).toEqual(failure("busy"));
  expect(await api("steer", { text: "Also this" })).toEqual({ taken: true, text: "Also this" });
  for (const route of ["prompt", "steer"])
    expect(await api(route, { text: "/reveiw src" })).toEqual(failure("usage", "There is no command /reveiw."));
  held.resolve({ text: "Done." });
  expect(await answered).toEqual({ ok: true, output: "Steered." });
  expect(model.requests[2].results[0]).toContain("rho-secret-console-token");
  const { items, session } = await api("chat");
  expect(items).toMatchObject([
    { kind: "user", text: "Begin" },
    { tool: "read", state: "done" },
    { tool: "task", task: { description: "Look", items: [{ kind: "reply", text: "Looked." }] } },
    { kind: "reply", text: "Done.", done: true },
    { kind: "user", text: "Also this" },
    { kind: "reply", text: "Steered." },
  ]);
  expect(JSON.stringify([model.requests, heard])).not.toContain(token);

  expect((await api("model", { model: "second" })).model).toContain("second");
  expect(await api("compact", {})).toMatchObject({ tokensBefore: expect.any(Number) });
  await api("prompt", { text: "Fetch", wait: false });
  await hears({ name: "chat", questions: [expect.objectContaining({ text: expect.stringContaining(site.host) })] });
  const [{ id }] = (await api("chat")).questions;
  expect(await api("answer", { id, yes: true })).toEqual({ ok: true });
  expect(await api("answer", { id, yes: true })).toEqual(failure("stale"));
  await hears({ type: "tool.start", input: expect.objectContaining({ command: "sleep 50" }) });
  expect(model.requests[6]).toMatchObject({ model: "second", results: [expect.stringContaining("hello")] });
  expect(JSON.stringify(model.requests[6].body.messages)).not.toContain("Also this");
  await api("stop", {});
  await hears({ name: "chat", running: false, error: expect.objectContaining({ code: "cancelled" }) });

  await api("session", {});
  expect(await api("prompt", { text: "Other" })).toEqual({ ok: true, output: "Anew." });
  expect(JSON.stringify(model.requests[7].body.messages)).not.toContain("Fetch");
  expect((await api("sessions")).sessions.map(({ title }) => title)).toEqual(["Other", "Begin"]);
  expect(await api("session", { id: "absent" })).toEqual(failure("no_session"));
  await api("session", { id: session });
  const resumed = await api("chat");
  expect(resumed.items.filter(({ kind }) => kind === "user").map(({ text }) => text)).toEqual([
    "Begin",
    "Also this",
    "Fetch",
  ]);
  expect(resumed.items.at(-1)).toMatchObject({ tool: "bash", state: "failed", error: { code: "cancelled" } });
});

test("a screen is listed and drawn, calls only its own plugin, and crashes when it gives no view", async () => {
  const screen = (body, version = "1.0.0") =>
    plugin("board", body, { version })
      .replace('parameters: { type: "object" },', 'parameters: { type: "object" }, screen: true,')
      .replace("output: null", "output: {}")
      .replace("return null", "return { view: [] }");
  await using rho = await startRho({ ".rho/plugins/other.ts": plugin("other", "return input;") });
  rho.save("board.ts", screen("return input;").replace("{ view: [] }", "{}"));
  expect((await rho.propose()).problems).toMatchObject([
    { code: "example_failed", message: expect.stringContaining("must return a view") },
  ]);
  rho.save("board.ts", screen("return input;"));
  await rho.propose();
  expect((await rho.review()).changes[0].tools).toMatchObject([{ name: "board", screen: true }]);
  await rho.approveAll();
  await using server = await startConsole(rho);
  const call = (tool, input, from = undefined) => server.api("call", { tool, input, from });
  expect((await server.api("status")).screens).toMatchObject([{ name: "board", plugin: "board" }]);

  const view = [{ type: "form", tool: "board" }];
  expect((await call("board", { view }, "board")).view).toEqual({
    plugin: "board",
    blocks: view,
    schemas: { board: { type: "object" } },
  });
  expect(await call("other", { view })).toEqual({ ok: true, output: { view } }); // It names another plugin's tool.
  for (const tool of ["other", "bash"]) expect(await call(tool, {}, "board")).toEqual(failure("denied"));

  const button = { type: "button", label: "Go", tool: "bash" };
  for (const [block, fault] of [
    [{ type: "html", text: "<b>" }, 'in view[0], "type" must be one of text,'],
    [
      { type: "table", columns: ["a"], rows: [[button]] },
      'in a cell of rows[0], "bash" is not one of this plugin\'s tools',
    ],
    [{ type: "chart", kind: "bar", labels: [], series: [{ name: "a", values: [1] }] }, "one value for each label"],
  ])
    expect(await call("board", { view: [block] })).toEqual(failure("crashed", fault));
  expect((await server.api("status")).plugins[0]).toMatchObject({ name: "board", probation: { crashes: 3 } });
});
