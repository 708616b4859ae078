import { posix } from "node:path";
import { unescape as decodeLeniently } from "node:querystring";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parsePermissions } from "../../sandbox/permissions.ts";
import { attempts, serve, sharedSandbox, toLoopback } from "./support.ts";

const box = sharedSandbox();

/** Every name leads to loopback, so nothing here can reach another machine. */
function run(body, net, { secrets = undefined, hosts = {}, ...options } = {}) {
  const permissions = parsePermissions({ net, secrets: hosts }, (entry, why) => expect.fail(`${entry} ${why}`));
  return box.run(body, { permissions, secrets, resolve: toLoopback, limits: { timeoutMs: 50_000 }, ...options });
}
const send = (url, init = {}) => `fetch(${JSON.stringify(url)}, ${JSON.stringify(init)}).then((r) => r.status)`;
const sendAll = async (sends, net, options = {}) => Object.values((await run(attempts(sends), net, options)).output);
const refusal = async (code, net, options = {}) => (await run(`await ${code}`, net, options)).error.message;
const seen = ({ requests }) => requests.map(({ method, url }) => `${method} ${url}`);

test("an entry allows only its methods on its paths, and a refusal names an entry that works", async () => {
  const server = await serve();
  const { url, host, port } = server;
  const net = [`GET ${host}/repos/**`, `POST ${host}/repos/*/issues`];
  const allowed = [
    send(`${url}/repos/a?to=/../admin`),
    send(`http://localhost:${port}/repos/a`, { method: "head" }),
    send(`${url}/repos/a/issues`, { method: "POST", body: "x" }),
  ];
  const refused = [send(`${url}/user/keys`), send(`${url}/repos/a`, { method: "POST" }), send(`${url}/repos/../user`)];
  expect(await sendAll([...allowed, ...refused], net)).toEqual([200, 200, 200, "denied", "denied", "denied"]);
  expect(seen(server)).toEqual(["GET /repos/a?to=/../admin", "HEAD /repos/a", "POST /repos/a/issues"]);

  const cases = {
    [send(`${url}/repos/a`, {
      method: "DELETE",
    })]: `may not send DELETE ${host}/repos/a. Add "DELETE ${host}/repos/**" to its permissions.net and propose it again.`,
    [send(`${url}/repos/a%2Fb/issues`, { method: "POST" })]: "could read that path as one outside /repos/*/issues",
    [send(`${url}/repos/a?_method=PUT`)]: "may turn it into PUT",
    [send(`${url}/repos/a`, { headers: { "X-Original-URL": "/user" } })]: "X-Original-URL, which can lead to any path",
  };
  for (const [code, words] of Object.entries(cases)) {
    const message = await refusal(code, net);
    expect(message.toLowerCase()).toContain(words.toLowerCase());
    expect(await sendAll([code], [...net, /add "(.*)"/i.exec(message)[1]])).toEqual([200]);
  }
});

test("each redirect is checked, with the method that it will use", async () => {
  const server = await serve(({ url }, response) => {
    const { to, status } = Object.fromEntries(new URL(url, "http://host").searchParams);
    response.writeHead(to ? Number(status) : 200, to ? { location: to } : {}).end();
  });
  const net = [`GET ${server.host}/read/**`, `POST ${server.host}/write/**`];
  const via = (from, status, to, method) =>
    send(`${server.url}/${from}?${new URLSearchParams({ status, to })}`, { method });
  const allowed = [
    via("read", 302, "/read/a"),
    via("write", 303, "/read/b", "POST"),
    via("write", 307, "/write/c", "POST"),
  ];
  const refused = [
    ...["/user", "/read/..%2fuser", "/read/a?_method=DELETE"].map((to) => via("read", 302, to)),
    via("write", 307, "/read/d", "POST"),
    via("write", 302, "/write/e", "POST"),
  ];
  expect(await sendAll([...allowed, ...refused], net)).toEqual([200, 200, 200, ...refused.map(() => "denied")]);
  expect(seen(server).filter((line) => !line.includes("status="))).toEqual([
    "GET /read/a",
    "GET /read/b",
    "POST /write/c",
  ]);
  expect(await refusal(refused[0], net)).toContain(`may not follow a redirect to GET ${server.host}/user.`);
});

test("a method that a header or a field asks for needs its own entry", async () => {
  const { url, host, requests } = await serve();
  const post = (type, body) => send(url, { method: "POST", headers: { "content-type": type }, body });
  const overrides = [
    ...["X-HTTP-Method-Override", "x-http-method", "X_Method_Override"].map((name) =>
      send(url, { headers: { [name]: "delete" } }),
    ),
    ...["_method", "%5Fmethod", "a=1;.method", "$httpMethod"].map((name) => send(`${url}/?${name}=DELETE`)),
    post("application/x-www-form-urlencoded", "a=1&_method=DELETE"),
    post("application/json", '{"\\u005fmethod":"DELETE"}'),
    `fetch("${url}", { method: "POST", body: ((form) => (form.set("_method", "DELETE"), form))(new FormData()) }).then((r) => r.status)`,
  ];
  expect(await sendAll(overrides, [`GET,POST ${host}`])).toEqual(overrides.map(() => "denied"));
  expect(requests).toEqual([]);
  expect(await sendAll(overrides, [`GET,POST,DELETE ${host}`])).toEqual(overrides.map(() => 200));
  const mentions = [post("application/json", '{"text":"a&_method=DELETE"}'), send(`${url}/?payment_method=card`)];
  expect(await sendAll(mentions, [`GET,POST ${host}`])).toEqual([200, 200]);
});

test("node:http is checked alike, and nothing that needs a socket gets one", async () => {
  const server = await serve();
  const { url, host, port } = server;
  const imports = `import * as http from "node:http"; import * as net from "node:net";
    const get = (options) => new Promise((done, fail) => http.request("${url}", options, (r) => done(r.resume().statusCode)).on("error", fail).end());`;
  const get = (options) => `get(${JSON.stringify({ path: "/repos/a", ...options })})`;
  const connect = `new Promise((done, fail) => net.connect(${port}, "127.0.0.1", done).on("error", fail))`;
  const refused = [
    ...[{ method: "PUT" }, { path: "/user" }, { path: "/repos/../user" }, { path: `${url}/user` }].map(get),
    ...[{ host: "other.rho.test" }, { connection: "upgrade", upgrade: "websocket" }].map((headers) => get({ headers })),
    connect,
    `new Promise((done) => new WebSocket("ws://${host}/repos/a").addEventListener("error", () => done("denied")))`,
  ];
  const allowed = [get({}), send(`${url}/repos/b`, { headers: { host: "other.rho.test" } })];
  const net = [`GET ${host}/repos/**`];
  expect(await sendAll([...allowed, ...refused], net, { imports })).toEqual([200, 200, ...refused.map(() => "denied")]);
  expect(server.requests.map(({ url, headers }) => headers.host + url)).toEqual([`${host}/repos/a`, `${host}/repos/b`]);
  expect(await refusal(connect, net, { imports })).toContain("allows only ordinary HTTP requests");
});

test("a narrow entry for a private address lets a name lead there only for such requests", async () => {
  const server = await serve();
  const [name, address] = [`api.rho.test:${server.port}`, `GET ${server.host}/read/**`];
  const [read, write] = ["read", "write"].map((path) => send(`http://${name}/${path}`));
  // The first request leaves a connection open, which the second must not use.
  expect(await sendAll([read, write], ["api.rho.test", address])).toEqual([200, "denied"]);
  expect(await refusal(read, [`GET ${name}/read/**`])).toContain(`add "${address}" to`);
  expect(await sendAll([read], [`GET ${name}/read/**`, address])).toEqual([200]);
  expect(seen(server)).toEqual(["GET /read", "GET /read"]);
});

test("a secret goes with the requests that are allowed, also in a path", async () => {
  const server = await serve();
  const options = { hosts: { TOKEN: [server.host] }, secrets: { TOKEN: "123:hunter2-secret" } };
  const to = (path) => `fetch("${server.url}/bot" + call.secret("TOKEN") + "${path}").then((r) => r.status)`;
  expect(await sendAll([to("/me"), to("/quit")], [`GET ${server.host}/bot*/me`], options)).toEqual([200, "denied"]);
  expect(seen(server)).toEqual(["GET /bot123%3Ahunter2-secret/me"]);
});

/** Ways in which real servers find a path's meaning, written with Node's own functions and not rho's. */
const withoutParameters = (path) => path.replace(/;[^/]*/g, "");
const asOnWindows = (path) => posix.normalize(path.replaceAll("\\", "/").replace(/(\.\.)[. ]+(?=\/|$)/g, "$1"));
const SERVERS = {
  plain: (path) => path,
  nginx: (path) => posix.normalize(decodeLeniently(path)),
  tomcat: (path) => posix.normalize(decodeLeniently(withoutParameters(path))),
  iis: (path) => asOnWindows(decodeLeniently(decodeLeniently(path))),
  cStrings: (path) => posix.normalize(decodeLeniently(path).split("\0")[0]),
  nodeBehindProxy: (path) => URL.parse(decodeLeniently(path), "http://host")?.pathname ?? "",
  tomcatBehindNginx: (path) => SERVERS.tomcat(SERVERS.nginx(path)),
};

test("no spelling of a path reaches the server, if any server could read it as outside the entry", async () => {
  const server = await serve();
  const names = ["a", "b", "user", "repos", "issues", "g%2Fp", "x.json", "caf%C3%A9"];
  const tricks = [".", "..", "%2e", "%2E%2e", "%252e", ";", "%3b", ";x", "%20", "%00", "%09", "%3f", "%23", ""];
  const slashes = ["/", "/", "/", "/", "//", "\\", "%2f", "%5C", "%252f", ""];
  const step = fc.tuple(fc.constantFrom(...slashes), fc.constantFrom(...names, ...names, ...tricks));
  const middles = await fc.sample(fc.array(step, { minLength: 1, maxLength: 5 }), { seed: 15, numRuns: 250 });
  const grants = [
    ["/repos/**", /^\/repos(\/|$)/, (middle) => `/repos${middle}`],
    ["/users/*/keys", /^\/users\/[^/]+\/keys$/, (middle) => `/users/${middle.replace(/^\//, "")}/keys`],
    ["/projects/**/issues", /^\/projects\/(.*\/)?issues$/s, (middle) => `/projects${middle}/issues`],
  ];
  const body =
    "for (const url of input) await fetch(url).then((r) => r.text(), (e) => { if (e.code !== 'denied') throw e; });";
  for (const [pattern, inside, toPath] of grants) {
    const paths = middles.map((steps) => toPath(steps.flat().join("")));
    const input = paths.map((path) => server.url + path);
    expect(await run(body, [`GET ${server.host}${pattern}`], { input })).toMatchObject({ ok: true });
    const arrived = server.requests.splice(0).map(({ url }) => url);
    const escapes = (path) => Object.values(SERVERS).some((read) => !inside.test(read(path)));
    expect(arrived.filter(escapes)).toEqual([]);
    // The sample has both kinds, and a path made only of names and slashes is never refused if it stays inside.
    const ordinary = paths.filter((path) => /^(\/(\w|%2F|%C3%A9|\.json)+)+$/.test(path) && !escapes(path));
    expect(Math.min(ordinary.length, paths.filter(escapes).length)).toBeGreaterThan(10);
    expect(ordinary.filter((path) => !arrived.includes(path))).toEqual([]);
  }
});
