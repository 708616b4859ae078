import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { listPage } from "../../frontends/mcp/catalog.ts";
import { serve } from "../sandbox/support.ts";
import { eventually, plugin, startRho } from "../support/rho.ts";
import { accept, ERAS, overHttp, overStdio, startHttp } from "./support.ts";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const granted = (permissions) => ({ fields: `permissions: ${JSON.stringify(permissions)},` });
const withSchema = (source, schema) => source.replace('parameters: { type: "object" }', `parameters: ${schema}`);

const PLUGINS = {
  echo: plugin("echo", "return input.size ? input.value.repeat(input.size) : input.value;", granted({ read: ["a"] })),
  writer: plugin("writer", "return 1;", granted({ write: ["out/**"] })),
  online: plugin("online", "return (await fetch(input.url)).text();", granted({ net: ["127.0.0.1"] })),
  getter: plugin("getter", "return 1;", granted({ net: ["GET a.example/v1/**"], secrets: { KEY: ["a.example"] } })),
  relay: plugin("relay", 'return call.tool("read", { path: "a.txt" });', granted({ tools: ["read", "writer"] })),
  keeper: plugin("keeper", 'const { storage: kept } = call; await kept.set("a", 1); return 1;'),
  asker: plugin("asker", "return 1;", granted({ tools: ["keeper"] })),
  historian: plugin("historian", 'return call.storage.list("");', granted({ exec: ["git"] })),
  slow: plugin(
    "slow",
    `call.progress("one"); call.progress("two");
     await new Promise((resolve) => setTimeout(resolve, input.ms)); return "done";`,
  ),
  shaped: withSchema(
    plugin("shaped", "return 1;"),
    `Type.Object({ example: Type.Optional(Type.Boolean()), word: Type.Optional(Type.String({ pattern: "^(a+)+$" })),
      pair: Type.Optional(Type.Tuple([Type.String(), Type.Number()])), any: Type.Optional(Type.Any()) })`,
  ).replace("setup(", "limits: { timeoutMs: 1000 }, setup("),
  either: withSchema(
    plugin("either", "return 1;"),
    `{ $schema: "http://json-schema.org/draft-07/schema#", type: "object", properties: { example: {} },
      anyOf: [{ properties: { id: { type: "string" } } }, { properties: { id: { type: "array" } }, required: ["id"] }] }`,
  ),
  loose: withSchema(plugin("loose", "return 1;"), '{ type: "object", properties: { all: true } }'),
};

let rho: Awaited<ReturnType<typeof startRho>>;
beforeAll(async () => {
  rho = await startRho({ "a.txt": "secret plan" });
  for (const [name, source] of Object.entries(PLUGINS)) rho.save(`${name}.ts`, source);
  await rho.approveAll();
});
afterAll(() => rho[Symbol.asyncDispose]());

describe.each(ERAS)("to a %s client", (era) => {
  test("tools are described by their permissions, and results are carried whole", async () => {
    await using mcp = await overStdio(rho, { era });
    const tools = Object.fromEntries((await mcp.client.listTools()).tools.map((tool) => [tool.name, tool]));
    const hints = (name) => [tools[name].annotations.readOnlyHint, tools[name].annotations.openWorldHint];
    expect(["echo", "writer", "online", "getter", "relay", "call_tool", "plugin_write"].map(hints)).toEqual([
      [true, false],
      [false, false],
      [false, true],
      [true, true],
      [false, false],
      [false, true],
      [false, false],
    ]);
    expect(["keeper", "asker", "historian"].map(hints)).toEqual([
      [false, false],
      [false, false],
      [true, false],
    ]);
    expect(tools.loose.inputSchema.properties).toEqual({ all: {} });
    expect(tools.shaped.inputSchema.properties.pair).toMatchObject({ prefixItems: [{}, {}], items: { not: {} } });
    expect(tools.echo.inputSchema).toEqual({ type: "object", properties: {} });
    expect(tools.either.inputSchema).toEqual({
      type: "object",
      properties: { example: {}, id: { anyOf: [{ type: "string" }, { type: "array", items: {} }] } },
      description: expect.stringMatching(/^The input must also match \{"anyOf":.*"required":\["id"\]/),
    });
    expect(await mcp.text("either", { id: 5 })).toMatch(/^invalid_input/);

    const echo = (value) => mcp.call("echo", { value });
    expect(await echo({ a: [1] })).toMatchObject({ content: [{ text: '{"a":[1]}' }], structuredContent: { a: [1] } });
    expect(await echo([1])).toMatchObject({ content: [{ text: "[1]" }], structuredContent: { result: [1] } });
    expect(await echo("text")).not.toHaveProperty("structuredContent");
    const pictures = [PNG, "SUkqAA=="].map((data) => ({ mimeType: "image/png", data }));
    expect((await echo({ text: "A dot", pictures })).content).toEqual([
      { type: "text", text: "A dot" },
      { type: "image", mimeType: "image/png", data: PNG },
      { type: "text", text: "[A picture is left out: it is not PNG, JPEG, GIF or WebP.]" },
    ]);
    expect(await echo({ "\ud83d": "😀\\ud83d\ude00" })).toHaveProperty("structuredContent", {
      "\ufffd": "😀\\ud83d\ufffd",
    });
    const post = { text: "A post", pictures: ["a.png"] };
    expect((await echo(post)).structuredContent).toEqual(post);

    expect(await mcp.text("shaped", { pair: ["a", "b"] })).toMatch(/^invalid_input: .*"pair\[1\]" must be number/);
    expect(await mcp.text("echo", { value: "x", size: 8e6 })).toHaveLength(8e6);
    expect(await mcp.text("echo", { value: "é", size: 4e6 })).toHaveLength(4e6);
    expect(await mcp.text("echo", { value: "x".repeat(9e6) })).toMatch(/^too_large/);
    expect(await mcp.text("echo", { value: ['"'.repeat(3e6)] })).toMatch(/^too_large: The call succeeded/);
    expect(mcp.seen.errors).toEqual([]);
  });

  test.each(["stdio", "http"])("progress and cancellation are carried over %s", async (way) => {
    await using server = way === "http" ? await startHttp(rho) : undefined;
    const options = { era, answer: () => accept({}) };
    await using mcp = await (server ? overHttp(server, options) : overStdio(rho, options));
    const cancellations = async () => (await rho.cli("audit", "--json")).stdout.split('"cancelled"').length;
    const before = await cancellations();
    const [heard, stop] = [[], new AbortController()];
    const calling = mcp.call("slow", { ms: 9000 }, { signal: stop.signal, onprogress: (step) => heard.push(step) });
    await eventually(() => expect(heard).toHaveLength(2));
    expect(heard).toEqual([
      { progress: 1, message: "one" },
      { progress: 2, message: "two" },
    ]);
    stop.abort();
    await expect(calling).rejects.toThrow();
    await eventually(async () => expect(await cancellations()).toBe(before + 1));
  });
});

test("none of rho's own tools is served, and a schema never runs in the server", async () => {
  await using mcp = await overStdio(rho);
  const own = (await rho.tools()).tools.filter(({ owner }) => !/^(plugin:|authoring)/.test(owner));
  expect(own.map(({ name }) => name)).toEqual(expect.arrayContaining(["bash", "read", "write", "web_fetch"]));
  const listed = await mcp.names();
  for (const name of [...own.map((tool) => tool.name), "task", "todo", "tool_call"]) {
    expect(listed).not.toContain(name);
    expect(await mcp.text(name, { command: "touch made" })).toMatch(/^unknown_tool/);
    expect(await mcp.text("call_tool", { name, input: { path: "made", content: "" } })).toMatch(/^unknown_tool/);
  }
  expect(existsSync(join(rho.root, "made"))).toBe(false);
  expect(await mcp.text("relay")).toContain("secret plan"); // A person approved that.
  expect(await mcp.text("online", { url: (await serve()).url })).toBe("hello");

  const stuck = mcp.text("shaped", { word: `${"a".repeat(60)}!` });
  expect(await mcp.text("echo", { value: "alive" })).toBe("alive");
  expect(await stuck).toMatch(/^timeout/);
});

test("--frozen serves the active generation, and neither writes nor watches", async () => {
  rho.save("later.ts", plugin("later", "return 1;"));
  await using mcp = await overStdio(rho, { flags: ["--frozen"] });
  expect(await mcp.names()).toEqual(["call_tool", "find_tools", ...Object.keys(PLUGINS)].sort());
  const input = { path: "new.ts", content: "" };
  expect(await mcp.text("plugin_write", input)).toMatch(/^unknown_tool/);
  expect(await mcp.text("call_tool", { name: "plugin_propose" })).toMatch(/^unknown_tool/);
  expect(mcp.client.getInstructions()).not.toContain("plugin_");

  // In the time that another process takes to start, build it and propose it, this one has read nothing.
  const readings = async () => (await rho.json("audit", "--type", "folder.read")).events.length;
  const before = await readings();
  expect((await rho.status()).proposal).toBeNull();
  await rho.cli("propose");
  expect(await readings()).toBe(before + 1);
});

test("a long list comes in pages that miss nothing", () => {
  const description = "x".repeat(60_000);
  const served = Array.from({ length: 100 }, (_, index) => ({ name: `t${index}`, description, parameters: {} }));
  const pages = [listPage(served)];
  while (pages.at(-1).nextCursor) pages.push(listPage(served, pages.at(-1).nextCursor));
  expect(pages).toHaveLength(3);
  expect(new Set(pages.flatMap(({ tools }) => tools.map(({ name }) => name))).size).toBe(102);
});

test.each(ERAS)("a %s client's person stands in for a gate that was lost, and the tool runs once", async (era) => {
  await using own = await startRho();
  own.save(
    "count.ts",
    plugin("count", 'const n = (await call.storage.get("n") ?? 0) + 1; await call.storage.set("n", n); return n;'),
  );
  own.save("guard.ts", plugin("guard", 'throw new Error("Oh");', { setup: 'ctx.gate(["count"], () => undefined);' }));
  await own.approveAll();
  for (let crash = 0; crash < 5; crash++) await own.call("guard"); // That pauses it.
  const answers = [accept({ allow: false }), { action: "cancel" }, accept({ allow: true })];
  await using mcp = await overStdio(own, { era, answer: () => answers.shift() });
  expect(await mcp.text("count")).toMatch(/^vetoed/);
  expect(await mcp.text("count")).toMatch(/^needs_approval/);
  expect(await mcp.text("count")).toBe("1");
  expect(mcp.seen.questions[0].message).toContain('The gate that "guard" keeps on count is not running');

  own.save("taken.ts", plugin("taken", "return 1;", { tool: "call_tool" }));
  expect((await own.propose()).problems).toMatchObject([{ plugin: "taken", code: "name_taken" }]);
});
