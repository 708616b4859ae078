import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { allowsEndpoint, isPrivateAddress, toEndpoint } from "../../sandbox/effects/http/hosts.ts";
import { MAX } from "../../sandbox/limits.ts";
import { attempts, ending, PATIENT, serve, sharedSandbox, toLoopback } from "./support.ts";

const box = sharedSandbox();
const limits = { timeoutMs: 50_000 };

/** Every name leads to loopback, so nothing here can reach another machine. */
const run = (body, net, resolve = toLoopback) => box.run(body, { permissions: { net }, resolve, limits });
const textOf = (url, init = {}) => `fetch(${JSON.stringify(url)}, ${JSON.stringify(init)}).then((r) => r.text())`;
const fetchAll = async (urls, net) => Object.values((await run(attempts(urls.map((url) => textOf(url))), net)).output);

const redirector = () =>
  serve(({ url }, response) => {
    const { to, status = 302 } = Object.fromEntries(new URLSearchParams(url.slice(1)));
    response.writeHead(to ? Number(status) : 200, to ? { location: to } : {}).end("hello");
  });

test("only the declared host and port are reached", async () => {
  const [allowed, other] = [await serve(), await serve()];
  const urls = [allowed.url, other.url, `file://${box.root}/a`];
  expect(await fetchAll(urls, [allowed.host])).toEqual(["hello", "denied", "denied"]);
  expect((await run(`await fetch("${other.url}")`, [])).error).toEqual({
    code: "denied",
    message: `Plugin "probe" may not fetch from ${other.host}. Add "${other.host}" to its permissions.net and propose it again.`,
  });
  expect(other.requests).toEqual([]);
});

test("every spelling of an address is that address", async () => {
  const { port, host, requests } = await serve();
  const spellings = ["2130706433", "0x7f.1", "127.1", "0177.0.0.1", "127.0.0.1.", "[::ffff:7f00:1]", "①②⑦.0.0.1"];
  const urls = spellings.map((spelling) => `http://${spelling}:${port}/`);
  expect(await fetchAll(urls, ["*.rho.test", "localhost"])).toEqual(urls.map(() => "denied"));
  expect(requests).toEqual([]);
  expect(urls.filter((url) => allowsEndpoint([host], toEndpoint(new URL(url))))).toEqual(urls);
});

test("a name that leads to a private address needs that address's own entry", async () => {
  const { port, host, requests } = await serve();
  const url = `http://api.rho.test:${port}/`;
  expect((await run(`await fetch("${url}")`, ["api.rho.test"])).error).toEqual({
    code: "denied",
    message: `Plugin "probe" may not fetch from api.rho.test, which leads to the private address 127.0.0.1. If that is meant, add "${host}" to its permissions.net too.`,
  });
  expect(await fetchAll([url, `http://localhost:${port}`], ["*.rho.test", "localhost"])).toEqual(["denied", "denied"]);
  const mapped = async () => [{ address: "::ffff:127.0.0.1", family: 6 }];
  expect(ending(await run(`await fetch("${url}")`, ["api.rho.test"], mapped))).toBe("denied, none");
  expect(await fetchAll([url], ["api.rho.test", (await serve()).host])).toEqual(["denied"]);
  expect(requests).toEqual([]);
  expect(await fetchAll([url], ["api.rho.test", host])).toEqual(["hello"]);
});

test("a name is resolved once for a connection, so it can't change its answer after the check", async () => {
  const { port, host } = await serve();
  const asked = [];
  const resolve = (name) => asked.push(name) && toLoopback();
  const { output } = await run(`return ${textOf(`http://api.rho.test:${port}/`)}`, ["api.rho.test", host], resolve);
  expect([output, asked]).toEqual(["hello", ["api.rho.test"]]);
});

test("a wildcard covers subdomains and nothing that only looks like one", async () => {
  const { port, host } = await serve();
  const names = ["a.rho.test", "A.b.RHO.test.", "rho.test", "notrho.test", "a.rho.test.other.test"];
  const urls = names.map((name) => `http://${name}:${port}/`);
  expect(await fetchAll(urls, ["*.rho.test", host])).toEqual(["hello", "hello", "denied", "denied", "denied"]);
});

test("which addresses are private", () => {
  const reserved = ["10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"];
  reserved.push("::1", "::", "fe80::1%eth0", "fd00::1", "::ffff:a00:1", "::a00:1", "64:ff9b::a00:1", "2002:a00:1::");
  expect(reserved.filter((address) => !isPrivateAddress(address))).toEqual([]);
  expect(["11.1.2.3", "2a00::1", "64:ff9b::b01:203"].filter(isPrivateAddress)).toEqual([]);
});

test("each redirect is checked", async () => {
  const [first, other] = [await redirector(), await serve()];
  const via = (to) => `${first.url}/?to=${encodeURIComponent(to)}`;
  const targets = [
    "/",
    other.url,
    via(other.url),
    `http://api.rho.test:${other.port}`,
    `//0x7f.1:${other.port}`,
    "data:,x",
    `http://${first.host}@${other.host}`,
  ];
  expect(await fetchAll(targets.map(via), [first.host, "api.rho.test"])).toEqual(["hello", ...Array(6).fill("denied")]);
  expect(other.requests).toEqual([]);
});

test("a redirect to another origin drops credentials, and a Host header is never the plugin's", async () => {
  const [first, second] = [await redirector(), await serve()];
  const headers = { authorization: "mine", cookie: "a=1", host: "other.rho.test", "x-kept": "yes" };
  const init = { method: "POST", body: "data", headers };
  await run(`await ${textOf(`${first.url}/?status=307&to=${second.url}`, init)}`, [first.host, second.host]);
  expect(first.requests[0].headers).toMatchObject({ authorization: "mine", host: first.host });
  const [{ method, headers: arrived }] = second.requests;
  expect([method, arrived["x-kept"], arrived.authorization, arrived.cookie]).toEqual([
    "POST",
    "yes",
    undefined,
    undefined,
  ]);
});

test("redirects are counted", async () => {
  const { url, host } = await serve((request, response) => {
    const left = Number(request.url.slice(1));
    response.writeHead(left > 0 ? 302 : 200, { location: `/${left - 1}` }).end("hello");
  });
  expect(await fetchAll([`${url}/${MAX.redirects}`], [host])).toEqual(["hello"]);
  const { error } = await run(`await fetch("${url}/${MAX.redirects + 1}")`, [host]);
  expect(error.message).toBe("fetch failed (redirect count exceeded)");
});

test("a compressed response is measured unpacked", async () => {
  const packed = gzipSync(Buffer.alloc(MAX.responseBytes + 1), { level: 1 });
  const { url, host } = await serve((_, response) =>
    response.writeHead(200, { "content-encoding": "gzip" }).end(packed),
  );
  expect(ending(await run(`for await (const _ of (await fetch("${url}")).body);`, [host]))).toBe("too_large, none");
});

test("no request outlives its call", async () => {
  const server = await serve(({ url }, response) => url === "/unread" && response.write("a start"));
  const body = `fetch("${server.url}/unanswered"); await fetch("${server.url}/unread"); await fetch("${server.url}/unread");`;
  expect(ending(await run(body, [server.host]))).toBe("ok");
  expect(server.requests.length).toBeGreaterThanOrEqual(2);
  await expect.poll(() => server.sockets.size, PATIENT).toBe(0);
});

test("a name that resolves after its call has ended is not dialled", async () => {
  const [server, asked, answer] = [await serve(), Promise.withResolvers(), Promise.withResolvers()];
  const stop = new AbortController();
  const resolve = () => asked.resolve() ?? answer.promise;
  const permissions = { net: ["api.rho.test", server.host] };
  const calling = box.run(`await fetch("http://api.rho.test:${server.port}")`, {
    permissions,
    resolve,
    signal: stop.signal,
  });
  await asked.promise;
  stop.abort();
  expect(ending(await calling)).toBe("cancelled, none");
  answer.resolve(toLoopback());
  await fetchAll([`${server.url}/later`], [server.host]);
  expect([server.requests.map(({ url }) => url), server.connections.length]).toEqual([["/later"], 1]);
});
