// Sockets and secrets' values in a plugin's life: the review, examples, trials, live calls and replay.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import net from "node:net";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { placeholderFor } from "../../base/secrets/placeholders.ts";
import { eventually, plugin, startRho } from "../support/rho.ts";
import { PROBE, probeParts, toInput } from "./probe.ts";
import { listen, startServers } from "./servers.ts";

const [TOKEN, PASSWORD] = ["t0ken-for-requests", "pa55-for-protocols"];
const { at, servers } = await startServers();
const heard = [];
let onHeard = () => undefined;
const listener = await listen(
  net.createServer((socket) =>
    socket.on("data", (bytes) => {
      heard.push(String(bytes));
      onHeard(socket);
    }),
  ),
);
at.listener = listener.port;
const entries = [at.echo, at.listener].map((port) => `127.0.0.1:${port}`).sort();
const permissions = {
  read: ["data/**"],
  write: ["data/**"],
  net: ["127.0.0.1", ...entries],
  secrets: { TOKEN: ["127.0.0.1"] },
  secretValues: ["PASSWORD"],
  exec: ["echo"],
  tools: ["read"],
};
const rho = await startRho({ "data/n": "0" });
afterAll(() => rho[Symbol.asyncDispose]());
await rho.setSecret("TOKEN", TOKEN);
await rho.setSecret("PASSWORD", PASSWORD);
const web = `http://127.0.0.1:${at.http}`;
const tool = (name, example, body) =>
  `ctx.tool({ name: "${name}", description: "A test", parameters: { type: "object" }, examples: [${JSON.stringify(example)}], async run(_, call) { ${body} } });`;
const setup = [
  tool("down", { error: "ECONNREFUSED" }, `await once(net.connect(${at.echo}, "127.0.0.1"), "connect");`),
  tool("value", { output: placeholderFor("PASSWORD") }, 'return call.secretValue("PASSWORD");'),
  tool(
    "get",
    { responses: { [`${web}/a`]: { status: 201, body: "canned" } }, output: [201, "canned"] },
    `const [response] = await once(http.get("${web}/a", { headers: { authorization: call.secret("TOKEN") } }), "response");
     return [response.statusCode, Buffer.concat(await response.toArray()).toString()];`,
  ),
].join("\n");
const save = (version) => rho.save("probe.ts", plugin("probe", PROBE, probeParts(permissions, { setup, version })));
const call = (scenario) => rho.call("probe", toInput(scenario, at));
const echo = ({ net, text, at }) => text(net.connect(at.echo, "127.0.0.1").end("hello"));

test("a socket with no port in net is refused when it is proposed", async () => {
  rho.save(
    "probe.ts",
    plugin("probe", 'new WebSocket("ws://127.0.0.1");', { fields: 'permissions: { net: ["127.0.0.1"] },' }),
  );
  expect((await rho.propose()).problems).toMatchObject([
    { code: "missing_permission", message: expect.stringMatching(/^WebSocket needs a host and its port in the net/) },
  ]);
});

test("unapproved code gets sockets only in a live trial, and never a secret's value", async () => {
  save("1.0.0");
  expect(await rho.try("probe", toInput(echo, at), { live: false })).toMatchObject({
    error: { code: "denied" },
    withheld: [`open a connection to 127.0.0.1:${at.echo}`],
  });
  expect(servers.echo.accepted()).toBe(0);
  const live = await rho.try("probe", toInput(echo, at), { live: true });
  expect([live.output, live.permissions.smallest]).toEqual(["hello", { net: [`127.0.0.1:${at.echo}`] }]);
  expect((await rho.try("value", {}, { live: true })).error.message).toMatch(/^No trial may read the value of/);
});

test("the review says what the plugin gets, and rho.lock what it declares", async () => {
  await rho.approveAll();
  expect((await rho.show("probe")).permissions).toEqual(
    expect.arrayContaining([
      "reach 127.0.0.1 over the network",
      ...entries.map((entry) => `open connections to ${entry}`),
      "read the value of the secret PASSWORD",
    ]),
  );
  const lock = JSON.parse(readFileSync(join(rho.root, "rho.lock"), "utf8"));
  expect(lock.plugins.probe.permissions).toEqual(permissions);
  expect((await rho.secrets()).secrets).toContainEqual({ name: "PASSWORD", set: true, usedBy: ["probe"] });
});

test("node:http needs no port and swaps placeholders, and only sockets and values keep a call from replaying", async () => {
  const { output } = await rho.call("get");
  expect(JSON.parse(output[1]).auth).toBe(placeholderFor("TOKEN")); // The server's echo of it was redacted.
  const { output: sentBytes } = await call(async ({ http, once, call, at }) => {
    const [response] = await once(
      http.get(`http://127.0.0.1:${at.http}/a`, { headers: { authorization: call.secret("TOKEN") } }),
      "response",
    );
    await response.toArray();
    return Number(response.headers["content-length"]);
  });
  expect(sentBytes).toBe(output[1].length - placeholderFor("TOKEN").length + TOKEN.length);
  expect(await call(echo)).toEqual({ ok: true, output: "hello" });
  await rho.call("value");

  const before = [servers.http.accepted(), servers.echo.accepted()];
  save("1.0.1");
  await rho.propose();
  const { same, calls } = (await rho.review()).changes[0].replay;
  expect([same, calls.map(({ differences }) => differences[0].text).sort()]).toEqual([
    2,
    [
      `a replay can't open a connection to 127.0.0.1:${at.echo}`,
      "a replay can't read the value of the secret PASSWORD",
    ],
  ]);
  expect([servers.http.accepted(), servers.echo.accepted()]).toEqual(before);
});

test("a placeholder is not written to a socket, plain, in base64 or masked as by a WebSocket", async () => {
  const { output } = await call(({ net, failure, call, at }) => {
    const login = `\0me\0${call.secret("TOKEN")}`;
    const send = async (bytes) => (await failure(net.connect(at.listener, "127.0.0.1").end(bytes))).message;
    const masked = Buffer.from(login).map((byte, index) => byte ^ [7, 200, 31, 90][index % 4]);
    return Promise.all([login, btoa(login), masked].map(send));
  });
  expect(output).toEqual(Array(3).fill(expect.stringContaining('Declare secretValues: ["TOKEN"]')));
  expect(heard).toEqual([]);
});

test("a secret's value reaches a socket, even unawaited, and no exit of rho's", async () => {
  const { output } = await call(async ({ net, fs, call, at }) => {
    const value = call.secretValue("PASSWORD");
    console.log(value);
    call.progress(value);
    const exits = [
      () => call.storage.set("key", { value }),
      () => call.storage.set(value, 1),
      () => fs.promises.writeFile("data/leak", Buffer.from(`a ${btoa(value)}`)),
      () => fs.promises.writeFile(`data/${value}`, ""),
      async () => {
        await fs.promises.appendFile("data/half", value.slice(0, 9));
        await fs.promises.appendFile("data/other", "between the halves");
        await fs.promises.appendFile("data/half", value.slice(9));
      },
      () => call.exec("echo", [value]),
      () => call.exec("echo", [`postgres://app:${encodeURIComponent(value)}@db`]),
      () => call.tool("read", { path: value }),
      async () => {
        const database = new (process.getBuiltinModule("node:sqlite").DatabaseSync)("data/db");
        database.exec("create table t (a); begin");
        const insert = database.prepare("insert into t values (?)");
        for (let row = 0; row < 300; row++) insert.run(row);
        insert.run(value);
      },
      async () => call.secretValue("TOKEN"),
    ];
    const codes = [];
    for (const exit of exits) codes.push(await exit().catch(({ code }) => code));
    const socket = net.connect(at.listener, "127.0.0.1");
    socket.write("login ");
    socket.end(value);
    return [codes, value];
  });
  expect(output).toEqual([Array(10).fill("denied"), placeholderFor("PASSWORD")]);
  await eventually(() => expect(heard.join("")).toBe(`login ${PASSWORD}`));
  const { error } = await call(({ call }) => Promise.reject(new Error(call.secretValue("PASSWORD"))));
  expect(error.message).toContain(placeholderFor("PASSWORD"));
  expect((await rho.logs("probe")).logs.map(({ text }) => text)).toContain(placeholderFor("PASSWORD"));
  expect(existsSync(join(rho.root, "data/leak"))).toBe(false);
  const holders = readdirSync(rho.base, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(PASSWORD))
    .map(({ name }) => name);
  expect(holders).toEqual(["secrets.json"]);
});

test("a call that has written to a socket is not started again when it loses a race", async () => {
  heard.length = 0;
  onHeard = (socket) => {
    writeFileSync(join(rho.root, "data/n"), "changed by hand");
    socket.end();
  };
  const result = await call(async ({ net, fs, text, at }) => {
    const before = fs.readFileSync("data/n", "utf8");
    await text(net.connect(at.listener, "127.0.0.1").end("charge the card"));
    fs.writeFileSync("data/n", before + 1);
  });
  expect([result.error?.code, heard]).toEqual(["stale", ["charge the card"]]);
});
