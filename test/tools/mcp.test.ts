import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test, vi } from "vitest";
import { toolNames, toolPrefix } from "../../capabilities/mcp/names.ts";
import { findConflicts } from "../../generations/lifecycle/conflicts.ts";
import { eventually } from "../support/rho.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { makeServer } from "./mcp-server.js";
import { failure, open, PNG, serve } from "./support.ts";

const PROGRAM = { command: process.execPath, args: [join(import.meta.dirname, "mcp-server.js")] };
const start = (mcpServers, options = {}) => open(["mcp"], {}, { settings: { mcpServers }, ...options });
const names = (t) => t.app.parts.ctx.tools().map(({ name }) => name);

function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

function isRunning(pid) {
  try {
    return process.kill(pid, 0) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

async function serveHttp(isOlder = false) {
  const world = { toolsChanged: () => handler.notify.toolsChanged() };
  const handler = createMcpHandler(() => makeServer(world));
  onTestFinished(() => handler.close());
  return serve(async (request, response) => {
    const { method, headers } = request;
    if (isOlder && headers["mcp-method"] === "server/discover") return response.writeHead(400).end();
    const gone = new AbortController();
    response.on("close", () => gone.abort());
    const body = method === "POST" ? Readable.toWeb(request) : undefined;
    const reply = await handler.fetch(
      new Request(`http://${headers.host}${request.url}`, {
        method,
        headers,
        body,
        duplex: "half",
        signal: gone.signal,
      }),
    );
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    await pipeline(reply.body ? Readable.fromWeb(reply.body) : [], response).catch(() => undefined);
  });
}

/** Starts a call that the server holds, and returns once the server has it. */
async function held(t, signal = undefined) {
  const before = t.of("tool.progress").length;
  const result = t.app.rho.call("mcp__s__wait", {}, { signal });
  await eventually(() => expect(t.of("tool.progress").slice(before)).toMatchObject([{ text: "waiting" }]));
  return { result };
}

test.each([
  ["stdio", async () => PROGRAM],
  ["HTTP", async () => ({ url: `${(await serveHttp()).url}/mcp` })],
])("over %s: calls, gates, pictures, errors, cancelling and a changed list", async (_, settings) => {
  const t = await start({ s: await settings() });
  expect([(await t.app.rho.tools()).tools, t.of("mcp.tools")]).toEqual([[], []]);
  expect(await t.output("mcp__s__echo", { text: "é" })).toBe('{"text":"é"}');
  expect(await t.call("mcp__s__echo", {})).toEqual(failure("invalid_input", '"text" is required'));
  expect(await t.output("mcp__s__get_thing")).toBe("plain");
  expect(await t.output(names(t).find((name) => /get_thing_/.test(name)))).toBe("dashed");
  expect(t.app.parts.ctx.tools().slice(0, 2)).toMatchObject([
    { hints: { exclusive: false } },
    { hints: { exclusive: true } },
  ]);
  {
    using _gate = t.app.parts.ctx.gate(["mcp__s__echo"], () => Promise.reject(new Error("no")));
    expect(await t.call("mcp__s__echo", { text: "" })).toEqual(failure("vetoed"));
  }
  expect(await t.app.parts.ctx.call("mcp__s__echo", {}, { parent: { id: 0, owner: "plugin:p" } })).toEqual(
    failure("denied"),
  );

  // Running either pattern would block the host process for years.
  const word = `${"a".repeat(80)}!`;
  expect(await t.output("mcp__s__slow", { word })).toBe(JSON.stringify({ word }));

  const data = PNG.toString("base64");
  const content = [
    { type: "image", mimeType: "image/jpeg", data },
    { type: "audio", mimeType: "audio/wav", data: "AAAA" },
    { type: "resource", resource: { uri: "note:1", text: "hello" } },
    { type: "resource_link", uri: "note:2", name: "two" },
  ];
  expect(await t.output("mcp__s__give", { content })).toEqual({
    text: "[Picture 1]\n[Left out: audio/wav]\nnote:1:\nhello\n[two](note:2)",
    pictures: [{ mimeType: "image/png", data }],
  });
  const error = { isError: true, content: [{ type: "text", text: "No such row" }] };
  expect(await t.call("mcp__s__give", error)).toEqual(failure("tool_error", "No such row"));

  const stop = new AbortController();
  const { result } = await held(t, stop.signal);
  stop.abort();
  expect(await result).toEqual(failure("cancelled"));
  await eventually(async () => expect(await t.output("mcp__s__stopped")).toBe("1"));

  const before = names(t);
  await t.output("mcp__s__swap");
  await eventually(() =>
    expect(names(t)).toEqual([...before.filter((name) => name !== "mcp__s__swap"), "mcp__s__added"]),
  );
  expect(t.of("mcp.failed")).toEqual([]);
});

test("a program has a clean environment, is started again when it dies, and ends with rho, children and all", async () => {
  setEnv({ OPENAI_API_KEY: "sk-not-for-servers", SOME_TOKEN: "hunter2-secret" });
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the settings' own syntax.
  const t = await start({ s: { ...PROGRAM, env: { MY_TOKEN: "${SOME_TOKEN}" } }, idle: PROGRAM });
  const first = JSON.parse(await t.output("mcp__s__about"));
  expect(Object.keys(first.env).filter((name) => /KEY|TOKEN|RHO|NODE/.test(name))).toEqual(["MY_TOKEN"]);
  expect([first.env.MY_TOKEN, first.cwd]).toEqual([expect.stringContaining("rho-secret-SOME_TOKEN"), homedir()]);

  const before = names(t);
  expect(await t.call("mcp__s__die")).toEqual(
    failure("mcp_unavailable", 'status 3. It said: "out of luck with rho-secret'),
  );
  const second = JSON.parse(await t.output("mcp__s__about"));
  expect([names(t), t.of("mcp.tools").length, t.of("mcp.failed").length]).toEqual([before, 1, 1]);
  expect(second.pids.map(isRunning)).toEqual([true, true]);
  await t.app.close();
  await eventually(() => expect([...first.pids, ...second.pids].filter(isRunning)).toEqual([]));
});

test("an HTTP server gets its headers, and neither a cut nor a silence holds a call", async () => {
  const http = await serveHttp();
  const s = { url: http.url, headers: { authorization: "Bearer abc" } };
  const t = await start({ s, hasty: { ...s, timeoutMs: 1000 } });
  const { result } = await held(t);
  http.server.closeAllConnections();
  expect(await result).toEqual(failure("mcp_unavailable", "may have taken effect"));
  expect(await t.output("mcp__s__get_thing")).toBe("plain");
  expect(await t.call("mcp__hasty__wait")).toEqual(failure("timeout", "1000 ms"));
  expect(new Set(http.requests.map(({ headers }) => headers.authorization))).toEqual(new Set(["Bearer abc"]));
});

test("an older HTTP server is understood, and a message past the limit fails only its call", async () => {
  const t = await start({ s: { url: (await serveHttp(true)).url }, piped: PROGRAM });
  expect(await t.output("mcp__s__get_thing")).toBe("plain");
  for (const server of ["s", "piped"])
    expect(await t.call(`mcp__${server}__flood`)).toEqual(failure("mcp_unavailable", "over 16 MB"));
  expect(await t.output("mcp__s__get_thing")).toBe("plain");
});

test("a prompt starts every server, and goes on without those that fail", async () => {
  const locked = await serve((_, response) => response.writeHead(401).end());
  const servers = {
    "New One": { ...PROGRAM, args: [...PROGRAM.args, "reject"] },
    new_one: PROGRAM,
    missing: { command: "no-such-program" },
    // biome-ignore lint/suspicious/noTemplateCurlyInString: the settings' own syntax.
    unset: { command: "${NO_SUCH_VARIABLE}" },
    neither: {},
    locked: { url: locked.url },
  };
  const runtime = {
    name: "r",
    setup: (ctx) => ctx.runtime({ prompt: async () => ({ ok: true, output: ctx.tools() }) }),
  };
  const t = await open(["mcp", runtime], {}, { settings: { mcpServers: servers } });
  expect((await t.app.agent.prompt("go")).output[0].name).toBe("mcp__new_one__echo");
  await t.app.agent.prompt("again");
  expect(Object.fromEntries(t.of("mcp.failed").map(({ server, error }) => [server, error.message]))).toEqual({
    new_one: expect.stringContaining('"New One" has the names'),
    missing: expect.stringContaining("ENOENT"),
    unset: expect.stringContaining("NO_SUCH_VARIABLE"),
    neither: expect.stringContaining("a command or a url"),
    locked: expect.stringMatching(/401|nauthorized/),
  });
  expect(t.of("mcp.failed")).toHaveLength(5);
  expect(await t.call("mcp__missing__x")).toEqual(failure("mcp_unavailable", "did not start"));

  const narrow = await open(["mcp", runtime], {}, { settings: { mcpServers: servers }, tools: ["mcp__neither__x"] });
  expect((await narrow.app.agent.prompt("go")).output).toEqual([]);
  expect(narrow.of("mcp.failed").map(({ server }) => server)).toEqual(["new_one", "neither"]);
});

test("a project's server starts only once its text is accepted, and is confined", async () => {
  const settings = (args) => `---\nmcp_servers: ${JSON.stringify({ s: { command: "node", args } })}\n---\n`;
  // The server can read only the project, so the SDK is bundled into it.
  const at = scratch({ "RHO.md": settings(["server.mjs"]) });
  const { build } = await import("esbuild");
  const banner = { js: 'import { createRequire as r } from "node:module"; const require = r(import.meta.url);' };
  await build({
    entryPoints: PROGRAM.args,
    outfile: join(at.root, "server.mjs"),
    bundle: true,
    platform: "node",
    format: "esm",
    banner,
  });

  const alone = await start({}, { at });
  expect(await alone.call("mcp__s__get_thing")).toEqual(failure("needs_approval", "no person has accepted"));
  const ask = vi.fn(async () => true);
  const t = await start({}, { at, ask });
  expect(await t.output("mcp__s__touch", { path: "made" })).toBe("touched");
  expect(ask.mock.calls.map(([question]) => question)).toEqual([expect.stringContaining("server.mjs")]);
  await t.call("mcp__s__touch", { path: join(at.home, "made") });
  expect([existsSync(join(at.root, "made")), existsSync(join(at.home, "made"))]).toEqual([true, false]);

  writeFiles(at.root, { "RHO.md": settings(["server.mjs", "serve"]) });
  expect(await (await start({}, { at })).call("mcp__s__get_thing")).toEqual(failure("needs_approval"));
});

test("names fit a gate and a provider, and none collides", () => {
  const servers = ["a", "a_b", "a__b_", "名前", "x".repeat(90), `${"x".repeat(90)}y`];
  const tools = ["b__c", "b_c", "B-C", "c", "_", "é", "è", "t".repeat(200), `${"t".repeat(200)}2`];
  const prefixes = [...new Set(servers.map(toolPrefix))];
  const all = prefixes.flatMap((prefix) => [...toolNames(prefix, tools).values()]);
  expect([prefixes.length, new Set(all).size]).toEqual([5, 5 * tools.length]);
  expect(all.filter((name) => !/^[a-z][a-z0-9_]{0,63}$/.test(name))).toEqual([]);
  const squatter = { version: "1.0.0", requires: {}, tools: [{ name: all[0] }] };
  expect(findConflicts(new Map(), new Map([["p", squatter]]), new Set())).toMatchObject([{ code: "name_taken" }]);
});

test("a key from the project's files is redacted in a server's last words before they are cut", async () => {
  const key = "sk-live-4f9a1c7be2d84035a6b1";
  const script = `console.error("${key} " + "x".repeat(985)); process.exit(3);`;
  const mcpServers = { s: { command: process.execPath, args: ["-e", script] } };
  const t = await open(["mcp"], { ".env": `API_KEY=${key}\n` }, { settings: { mcpServers } });
  const result = await t.call("mcp__s__about");
  expect(result).toEqual(failure("mcp_unavailable", "xxx"));
  expect(JSON.stringify(result)).not.toContain(key.slice(-10));
});
