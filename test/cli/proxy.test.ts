import { once } from "node:events";
import { createServer } from "node:https";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { fetchWithProxy, withGlobalProxy } from "../../base/proxy/connect.ts";
import { download } from "../../capabilities/web/download.ts";
import { Network } from "../../sandbox/effects/http/network.ts";
import { serve } from "../sandbox/support.ts";
import { makeCertificate } from "../support/certificate.ts";
import { startModel } from "../support/model.ts";
import { startProxy } from "../support/proxy.ts";
import { plugin, project } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { makeServer } from "../tools/mcp-server.js";

const never = new AbortController().signal;

/** Redirects /old to a location whose bytes are raw UTF-8, and otherwise replies with the path. */
function respond({ url }, response) {
  if (url === "/old") response.writeHead(302, { location: Buffer.from("/café").toString("latin1") });
  response.end(url);
}

async function serveSecurely(certificate) {
  const server = createServer(certificate, respond);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

function serveMcp() {
  const handler = createMcpHandler(() => makeServer());
  onTestFinished(() => handler.close());
  return serve(async (request, response) => {
    const { method, headers, url } = request;
    const body = method === "POST" ? Readable.toWeb(request) : undefined;
    const reply = await handler.fetch(
      new Request(`http://${headers.host}${url}`, { method, headers, body, duplex: "half" }),
    );
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    await pipeline(reply.body ? Readable.fromWeb(reply.body) : [], response).catch(() => undefined);
  });
}

test("a model, a plugin, web_fetch and an MCP server are all reached through the proxy, within the permissions", async () => {
  using at = project();
  const certificate = makeCertificate(at.base);
  const [proxy, mcp, secure] = [await startProxy(), await serveMcp(), await serveSecurely(certificate)];
  const [plain, exempt, undeclared] = [await serve(respond), await serve(respond), await serve(respond)];
  const net = JSON.stringify([plain.host, secure, exempt.host]);
  at.save(
    "get.ts",
    plugin("get", "return (await fetch(input.url)).text();", { fields: `permissions: { net: ${net} },` }),
  );
  await at.json("approve", "--digest", (await at.json("propose")).proposal.digest);
  const settings = { web: { allow: [plain.host] }, mcpServers: { far: { url: `${mcp.url}/mcp` } } };
  writeFiles(at.home, { "settings.json": JSON.stringify(settings) });

  const urls = [`${plain.url}/old`, `https://${secure}/a`, `${exempt.url}/b`, undeclared.url];
  const calls = [
    ...urls.map((url) => ({ tool: "get", input: { url } })),
    { tool: "web_fetch", input: { url: `${plain.url}/old` } },
  ];
  await using model = await startModel([{ calls }, { text: "Done" }]);
  const env = { ...at.env, ...proxy.env, NO_PROXY: exempt.host, NODE_EXTRA_CA_CERTS: certificate.certFile };
  const flags = ["--model", "mock", "--base-url", model.baseUrl];
  expect((await at.begin(["go on", ...flags], { env }).done).stdout).toContain("Done");

  expect(model.requests[1].results).toEqual([
    "/caf%C3%A9",
    "/a",
    "/b",
    expect.stringContaining(`may not fetch from ${undeclared.host}`),
    `[Redirected to ${plain.url}/caf%C3%A9]\n\n/caf%C3%A9`,
  ]);
  expect(new Set(proxy.seen.filter((line) => !line.startsWith(`GET ${mcp.url}`)))).toEqual(
    new Set([
      `POST ${mcp.url}/mcp`,
      `POST ${model.baseUrl}/chat/completions`,
      `GET ${plain.url}/old`,
      `GET ${plain.url}/caf%C3%A9`,
      `CONNECT ${secure}`,
    ]),
  );
  expect(proxy.seen.filter((line) => line.includes(plain.host))).toHaveLength(plain.requests.length);
});

test.each(["http", "https"])("a failure to reach the proxy for %s names it, without its password", async (scheme) => {
  const proxy = await startProxy();
  proxy.close();
  const { cause } = await fetchWithProxy(`${scheme}://${proxy.host}`, {}, proxy.env).catch((error) => error);
  expect(cause.message).toBe(`The proxy at ${proxy.host} failed: connect ECONNREFUSED ${proxy.host}`);
});

test("behind a proxy, a name may have no address here, but no private one that isn't listed", async () => {
  const [proxy, server] = [await startProxy(), await serve(respond)];
  const addresses = { "mixed.test": ["93.184.216.34", "10.0.0.1"], "listed.test": ["10.0.0.2"] };
  const resolve = async (name) => addresses[name].map((address) => ({ address, family: 4 }));
  const net = ["*.remote.test", "mixed.test", "listed.test", "10.0.0.2"];
  await using network = new Network(
    { name: "get", permissions: { net, sockets: [], secrets: {} } },
    new Map(),
    proxy.env,
    resolve,
  );
  const options = { privateEntries: net, admit() {}, env: proxy.env, resolve, signal: never };
  const urls = ["a.remote.test", "mixed.test", "listed.test"].map((name) => `http://${name}:${server.port}/`);
  for (const get of [
    (url) => network.fetch({ url, method: "GET", headers: [] }, never),
    (url) => download(new URL(url), options),
  ]) {
    const outcomes = urls.map((url) =>
      get(url).then(
        ({ status }) => status,
        ({ code }) => code,
      ),
    );
    expect(await Promise.all(outcomes)).toEqual([200, "denied", 200]);
  }
  expect(proxy.seen.join()).not.toContain("mixed.test");
});

test("a library's use of the global fetch goes through the proxy, and only for as long as it runs", async () => {
  const [proxy, server] = [await startProxy(), await serve(respond)];
  const get = async (path) => (await fetch(server.url + path)).text();
  expect([await withGlobalProxy(server.url, proxy.env, () => get("/during")), await get("/after")]).toEqual([
    "/during",
    "/after",
  ]);
  expect(proxy.seen).toEqual([`GET ${server.url}/during`]);
});

test("uses of the global fetch that overlap keep the proxy until the last has ended", async () => {
  const [proxy, server] = [await startProxy(), await serve(respond)];
  const get = async (path) => (await fetch(server.url + path)).text();
  const first = withGlobalProxy(server.url, proxy.env, () => get("/first"));
  await withGlobalProxy(server.url, proxy.env, () => first.then(() => get("/second")));
  expect(await get("/after")).toBe("/after");
  expect(proxy.seen).toEqual([`GET ${server.url}/first`, `GET ${server.url}/second`]);
});
