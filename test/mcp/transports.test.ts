import { spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, rmSync, statSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import { family } from "../durability/processes.ts";
import { BIN, eventually, plugin, project, startRho } from "../support/rho.ts";
import { ERAS, overHttp, overStdio, startHttp } from "./support.ts";

const rpc = (id, method, params = {}) => ({ jsonrpc: "2.0", id, method, params });
const hello = (protocolVersion = "2025-06-18") =>
  rpc(0, "initialize", { protocolVersion, capabilities: {}, clientInfo: { name: "test", version: "1" } });
const calling = (id, name, input = {}) => rpc(id, "tools/call", { name, arguments: input });

test("on stdio, a bad message gets an error, only protocol is printed, and closing stdin ends every process", async () => {
  await using rho = await startRho();
  await rho.install("noisy", 'console.log("noise"); while (input.spin); return "fine";');
  const started = family();
  const [program, ...args] = started.command(process.execPath, BIN, "mcp", "--approve", "all");
  const child = spawn(program, args, { cwd: rho.root, env: rho.env });
  using _end = { [Symbol.dispose]: () => child.kill("SIGKILL") };
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const send = (message) =>
    child.stdin.write(typeof message === "string" ? `${message}\n` : `${JSON.stringify(message)}\r\n`);
  async function ask(message) {
    send(message);
    return JSON.parse((await lines.next()).value);
  }
  const refusal = (id, code) => ({ jsonrpc: "2.0", id, error: { code, message: expect.any(String) } });

  expect(await ask("{not json")).toEqual(refusal(null, -32700));
  expect((await ask(`\uFEFF${JSON.stringify(hello("2024-11-05"))}`)).result.protocolVersion).toBe("2024-11-05");
  send("");
  for (const bad of ["null", "7", "[]", JSON.stringify([rpc(1, "ping")]), '{"id":{},"method":"ping"}'])
    expect(await ask(bad)).toEqual(refusal(null, -32600));
  expect(await ask({ id: 1, method: "ping" })).toEqual(refusal(1, -32600));
  expect(await ask(rpc(2, "nonsense"))).toEqual(refusal(2, -32601));
  expect(await ask(rpc(3, "tools/call", { name: 5 }))).toMatchObject(refusal(3, -32602));

  const huge = { id: 99, text: "x".repeat(17 * 2 ** 20) };
  expect(await ask(calling(4, "noisy", huge))).toEqual(refusal(4, -32600));
  const idLast = { method: "tools/call", params: { arguments: huge, id: 98 }, jsonrpc: "2.0", id: "five" };
  expect((await ask(idLast)).error.message).toBe("This message is 17.0 MB, and the limit is 16.0 MB. Send less.");
  expect((await ask(idLast)).id).toBe("five");
  const deep = JSON.stringify(calling(6, "noisy", { a: 0 })).replace(":0}", `:${"[".repeat(2e5)}${"]".repeat(2e5)}}`);
  expect((await ask(deep)).result.isError).toBe(true);
  expect((await ask(calling(7, "noisy"))).result).toEqual({ content: [{ type: "text", text: "fine" }] });

  send(calling(8, "noisy", { spin: true }));
  await ask(rpc(9, "ping"));
  expect(started.members().length).toBeGreaterThan(1);
  child.stdin.end();
  expect(await once(child, "exit")).toEqual([0, null]);
  await eventually(() => expect(started.members()).toEqual([]));
  expect(await lines.next()).toMatchObject({ done: true });
});

test("requests that are piped in are answered, and wrong usage is said on stderr", async () => {
  using at = project();
  const input = [hello(), calling(1, "find_tools")].map((message) => JSON.stringify(message)).join("\n");
  const { status, stdout } = await at.begin(["mcp"], { input }).done;
  expect([
    status,
    ...stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).id),
  ]).toEqual([0, 0, 1]);
  for (const flags of [
    ["--port", "1"],
    ["--http", "--port", "70000"],
    ["--frozen", "--approve", "all"],
    ["--http", "--allow-host", "*"],
  ])
    expect(await at.cli("mcp", ...flags)).toMatchObject({ status: 2, stdout: "" });
  const weak = await at.begin(["mcp", "--http"], { env: { ...at.env, RHO_MCP_TOKEN: "" } }).done;
  expect(weak).toMatchObject({ status: 1, stderr: expect.stringContaining("RHO_MCP_TOKEN can't be a token") });
});

test("a project needs no .rho folder yet, but / and the home folder are not taken for one", async () => {
  using at = project();
  rmSync(join(at.root, ".rho"), { recursive: true });
  for (const root of ["/", at.env.HOME]) {
    await using mcp = await overStdio({ ...at, root });
    expect(await mcp.text("plugin_try")).toMatch(/^denied: rho was started in .*, which is no project.*"-C"/);
  }
  await using mcp = await overStdio({ ...at, root: "/" }, { flags: ["-C", at.root] });
  await mcp.call("plugin_write", { path: "one.ts", content: plugin("one", "return 1;") });
  expect(await mcp.data("plugin_propose")).toMatchObject({ problems: [], waiting: [{ plugin: "one" }] });
});

function post(url, headers, body = JSON.stringify(hello())) {
  const usual = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  return new Promise((resolve, reject) => {
    const sent = request(url, { method: "POST", agent: false, headers: { ...usual, ...headers } }, (response) => {
      response.resume();
      resolve(response.statusCode);
    });
    sent.on("error", reject).end(body);
  });
}

test("over HTTP, a request needs the token and a known Host and Origin", async () => {
  using at = project();
  await using server = await startHttp(at, ["--allow-host", "MCP.example.com"]);
  const { url, token } = server;
  const own = { authorization: `Bearer ${token}` };
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/mcp$/);
  const cases = [
    [own, 200],
    [{ ...own, host: "mcp.example.com", origin: "https://mcp.example.com" }, 200],
    [{}, 401],
    [{ authorization: `Bearer ${token}x` }, 401],
    [{ authorization: token }, 401],
    [{ ...own, host: "other.example.com" }, 403],
    [{ ...own, origin: "http://other.example.com" }, 403],
    [{ ...own, origin: "null" }, 403],
    [{ ...own, "mcp-session-id": "gone" }, 404],
    [{ ...own, "content-length": 17 * 2 ** 20 }, 413],
    [{ ...own, "content-type": "text/plain" }, 415],
  ];
  for (const [headers, status] of cases) expect([headers, await post(url, headers)]).toEqual([headers, status]);
  expect(await post(url, own, "{not json")).toBe(400);
  expect(await post(url.replace("/mcp", "/other"), own)).toBe(404);
  expect(await post(url.replace("/mcp", "/health"), { host: "10.0.0.7" })).toBe(200);
  expect(await post(url, own)).toBe(200);

  const [file] = globSync(join(at.home, "projects/*/mcp-token"));
  expect(statSync(file).mode & 0o777).toBe(0o600);
  const taken = await at.json("mcp", "--http", "--port", new URL(url).port);
  expect(taken.error.message).toMatch(/is in use\. Name another with --port/);
  await using again = await startHttp(at);
  expect(again.token).toBe(token);
});

test("frozen replicas serve one client in turn, each with its own storage, and finish their calls when stopped", async () => {
  const counter = plugin(
    "count",
    `if (input.ms) { call.progress("begun"); await new Promise((resolve) => setTimeout(resolve, input.ms)); }
     const n = (await call.storage.get(input.key) ?? 0) + 1; await call.storage.set(input.key, n); return n;`,
  );
  await using stack = new AsyncDisposableStack();
  const env = { RHO_MCP_TOKEN: "one-token-for-all-replicas" };
  const replicas = await Promise.all(
    [1, 2].map(async () => {
      const rho = stack.use(await startRho({ ".rho/plugins/count.ts": counter }));
      await rho.approveAll();
      return stack.use(await startHttp(rho, ["--frozen"], env));
    }),
  );
  expect(replicas[0].seen.stdout).not.toContain(env.RHO_MCP_TOKEN);
  let turn = 0;
  const balancer = createServer((from, to) => {
    const { method, headers } = from;
    const onward = request(replicas[turn++ % 2].url, { method, headers }, (reply) =>
      reply.pipe(to.writeHead(reply.statusCode, reply.headers)),
    );
    from.pipe(onward).on("error", () => to.destroy());
  });
  await once(balancer.listen(0, "127.0.0.1"), "listening");
  stack.defer(() => void balancer.close().closeAllConnections());

  for (const era of ERAS) {
    const url = `http://127.0.0.1:${balancer.address().port}/mcp`;
    await using mcp = await overHttp({ url, token: env.RHO_MCP_TOKEN }, { era, follows: false });
    expect(await mcp.names()).toEqual(["call_tool", "count", "find_tools"]);
    const counts = [];
    for (let call = 0; call < 4; call++) counts.push(await mcp.text("count", { key: era }));
    expect(counts).toEqual(["1", "1", "2", "2"]);
  }

  await using mcp = await overHttp(replicas[0], { era: "modern" });
  const onprogress = () => replicas[0].child.kill("SIGTERM");
  expect((await mcp.call("count", { key: "last", ms: 300 }, { onprogress })).structuredContent).toEqual({ result: 1 });
  expect((await replicas[0].done).status).toBe(0);
});
