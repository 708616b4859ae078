import net from "node:net";
import { expect, test } from "vitest";
import { NO_EFFECTS } from "../../sandbox/effects/effects.ts";
import { LiveSockets } from "../../sandbox/effects/sockets/live.ts";
import { sockets } from "../../sandbox/effects/sockets/sockets.ts";
import { MAX } from "../../sandbox/limits.ts";
import { ending, PATIENT, sharedSandbox, toLoopback } from "../sandbox/support.ts";
import { startProxy } from "../support/proxy.ts";
import { PROBE, probeParts, toInput } from "./probe.ts";
import { listen, startServers } from "./servers.ts";

const { at, servers } = await startServers();
const box = sharedSandbox();
const build = await box.prepare(PROBE, { imports: probeParts({}).top });

/** Runs a scenario with real sockets, and every name leading to 127.0.0.1. */
async function run(scenario, entries, { env = {}, limits = {}, given = at, granted = entries } = {}) {
  const { declaration } = build;
  const permissions = { ...declaration.permissions, net: entries, sockets: granted };
  const plugin = { ...declaration, permissions, limits: { ...declaration.limits, ...limits } };
  await using live = new LiveSockets({ plugin, env, actOutside: async () => undefined }, toLoopback);
  const handlerFor = (kind) =>
    kind === sockets ? (effect, context) => live.perform(effect, context) : NO_EFFECTS.handlerFor(kind);
  const runnable = { ...build, id: build.id + JSON.stringify(limits), declaration: plugin };
  const job = { type: "tool", name: "probe" };
  return await box.sandbox.run(
    runnable,
    job,
    toInput(scenario, given),
    { ...NO_EFFECTS, handlerFor },
    { approved: true },
  );
}

/** Gives "open" or the error's code for each of `at.hosts`. */
const tryHosts = ({ net, once, at }) =>
  Promise.all(
    at.hosts.map(async (host) => {
      const socket = net.connect({ host, port: at.port });
      return once(socket, "connect").then(
        () => socket.destroy() && "open",
        ({ code }) => code,
      );
    }),
  );
const reach = async (hosts, entries, options = {}) =>
  (await run(tryHosts, entries, { given: { hosts, port: at.echo }, ...options })).output;

const SPELLINGS = ["127.0.0.1", "2130706433", "0x7f.1", "::ffff:127.0.0.1", "localhost", "LOCALHOST."];
const all = (list, value) => list.map(() => value);

test("only a declared HOST:PORT opens, in any spelling", async () => {
  const before = servers.echo.accepted();
  const hosts = [...SPELLINGS, "db.rho.test"];
  expect(await reach(hosts, [`127.0.0.1:${at.count}`, `localhost:${at.count}`])).toEqual(all(hosts, "denied"));
  expect(await reach(hosts, ["127.0.0.1", "localhost", "db.rho.test"], { granted: [] })).toEqual(all(hosts, "denied"));
  expect(servers.echo.accepted()).toBe(before);
  for (const host of ["127.0.0.1", "localhost"])
    expect(await reach(hosts, [`${host}:${at.echo}`])).toEqual([...all(SPELLINGS, "open"), "denied"]);
});

test("a name leads to a private address only if that is declared too", async () => {
  const named = [`*.rho.test:${at.echo}`];
  const hosts = ["db.rho.test", "*.rho.test", "a/b.rho.test", `db.rho.test:${at.echo}`];
  expect(await reach(hosts, named)).toEqual(["denied", "ENOTFOUND", "ENOTFOUND", "ENOTFOUND"]);
  expect(await reach(["db.rho.test"], [...named, `127.0.0.1:${at.count}`])).toEqual(["denied"]);
  expect(await reach(["db.rho.test"], [...named, `127.0.0.1:${at.echo}`])).toEqual(["open"]);
  const ownLookup = ({ net, failure, at }) =>
    failure(
      net.connect({ host: "db.rho.test", port: at.echo, lookup: (_, __, found) => found(null, "127.0.0.1", 4) }),
    ).then(String);
  expect((await run(ownLookup, named)).output).toBe(
    `Error: Plugin "probe" may not open connections to 127.0.0.1:${at.echo}. Add "127.0.0.1:${at.echo}" to its permissions.net and propose it again.`,
  );
});

test("dns gives the addresses of declared hosts, and nothing else", async () => {
  const lookups = ({ dns }) => {
    const { lookup, resolve4, resolveTxt } = dns.promises;
    const asked = [lookup("db.rho.test"), resolve4("db.rho.test"), lookup("other.rho.test"), resolveTxt("db.rho.test")];
    return Promise.all(asked.map((answer) => answer.catch(({ code }) => code)));
  };
  expect((await run(lookups, ["db.rho.test:1"])).output).toEqual(["denied", "denied", "denied", "ENOTIMP"]);
  const found = [{ address: "127.0.0.1", family: 4 }, ["127.0.0.1"], "denied", "ENOTIMP"];
  expect((await run(lookups, ["db.rho.test:1", "127.0.0.1:1"])).output).toEqual(found);
  // The address that was found opens as its name would, which for a private one takes both entries.
  expect(await reach(["127.0.0.1"], [`db.rho.test:${at.echo}`])).toEqual(["denied"]);
});

test("there are no servers and no Unix sockets", async () => {
  const attempts = ({ net, http, tls, at }) =>
    [
      () => net.createServer().listen(0, "127.0.0.1"),
      () => http.createServer().listen(0, "127.0.0.1"),
      () => tls.createServer(),
      () => net.connect(at.path),
    ].map((attempt) => {
      try {
        return attempt() && "done";
      } catch ({ message }) {
        return /only opens connections|Unix/.exec(message)?.[0];
      }
    });
  const given = { path: `${box.root}/no.sock` };
  expect((await run(attempts, [], { given })).output).toEqual([...Array(3).fill("only opens connections"), "Unix"]);
});

test("a failure of the network is no crash, and a refusal that a library hides is added to its error", async () => {
  const unheard = ({ net, at }) => new Promise(() => net.connect(at.closed, "127.0.0.1"));
  expect(await run(unheard, [`127.0.0.1:${at.closed}`])).toMatchObject({
    blame: "none",
    error: { code: "tool_error", message: `connect ECONNREFUSED 127.0.0.1:${at.closed}` },
  });
  const hidden = async ({ once, at }) => {
    await once(new WebSocket(`ws://127.0.0.1:${at.http}`), "error");
    throw new Error("Could not connect");
  };
  expect((await run(hidden, [])).error.message).toMatch(/Could not connect\n.* may not open connections to 127/);
});

test("the user's proxy carries WebSockets and HTTP over sockets, and not other connections", async () => {
  const proxy = await startProxy();
  const scenario = async ({ net, https, once, text, at }) => {
    const socket = new WebSocket(`ws://web.rho.test:${at.http}`);
    await once(socket, "open");
    socket.send("through");
    const [{ data }] = await once(socket, "message");
    const [response] = await once(https.get(`https://localhost:${at.https}`, { ca: at.cert }), "response");
    return [data, response.statusCode, await text(net.connect(at.echo, "127.0.0.1").end("direct"))];
  };
  const entries = [`web.rho.test:${at.http}`, ...[at.http, at.https, at.echo].map((port) => `127.0.0.1:${port}`)];
  expect((await run(scenario, entries, proxy)).output).toEqual(["through", 200, "direct"]);
  const tunnels = [`CONNECT web.rho.test:${at.http}`, `CONNECT localhost:${at.https}`];
  expect(proxy.seen).toEqual(tunnels);
  const hidden = async ({ once, at }) => (await once(new WebSocket(`ws://web.rho.test:${at.http}`), "error"))[0].type;
  expect((await run(hidden, entries.slice(0, 1), proxy)).output).toBe("error");
  expect(proxy.seen).toEqual(tunnels);
});

// Runaway cases.

const CHUNK = Buffer.alloc(65_536);
let sentBytes = 0;
const endless = await listen(
  net.createServer((socket) => {
    const pour = () => {
      do sentBytes += CHUNK.length;
      while (socket.write(CHUNK));
    };
    socket.on("drain", pour);
    pour();
  }),
);
const deaf = await listen(net.createServer({ pauseOnConnect: true }));
const drain = await listen(net.createServer((socket) => socket.resume()));
const runAgainst = ({ port }, scenario, limits = {}) =>
  run(scenario, [`127.0.0.1:${port}`], { given: { port }, limits });
/** More than the system's buffers on loopback, and far less than a second of sending. */
const BUFFERED_BYTES = 64e6;

test("a flood of sockets stops at the limit, and all close with the call", async () => {
  const flood = async ({ net, once, at }) => {
    const opening = Array.from({ length: 300 }, () => once(net.connect(at.port, "127.0.0.1"), "connect"));
    const ended = await Promise.allSettled(opening);
    return [
      ended.filter(({ reason }) => !reason).length,
      [...new Set(ended.flatMap(({ reason }) => reason?.code ?? []))],
    ];
  };
  expect((await runAgainst(drain, flood)).output).toEqual([MAX.sockets, ["EMFILE"]]);
  await expect.poll(() => drain.open.size, PATIENT).toBe(0);
});

test("a server that sends without end waits for the guest, and can fill only the guest's memory", async () => {
  const paused = ({ net, once, at }) => once(net.connect(at.port, "127.0.0.1").setTimeout(300), "timeout");
  expect(ending(await runAgainst(endless, paused))).toBe("ok");
  expect(sentBytes).toBeLessThan(BUFFERED_BYTES);
  const hoarding = ({ net, at }) => net.connect(at.port, "127.0.0.1").toArray();
  expect(ending(await runAgainst(endless, hoarding, { memoryMb: 32, timeoutMs: 50_000 }))).toBe("memory, crash");
  await expect.poll(() => endless.open.size, PATIENT).toBe(0);
});

test("a guest that writes without end is held back, or stopped", async () => {
  const patient = async ({ net, once, at }) => {
    const socket = net.connect(at.port, "127.0.0.1").setTimeout(300);
    const stalled = once(socket, "timeout").then(() => true);
    do socket.write(Buffer.alloc(1e6));
    while ((await Promise.race([stalled, once(socket, "drain")])) !== true);
    return socket.destroy().bytesWritten;
  };
  expect((await runAgainst(deaf, patient)).output).toBeLessThan(BUFFERED_BYTES);
  const heedless = async ({ net, once, at }) => {
    const socket = net.connect(at.port, "127.0.0.1");
    await once(socket, "connect");
    for (;;) socket.write(Buffer.alloc(1e6, 1));
  };
  expect(ending(await runAgainst(drain, heedless, { memoryMb: 32, timeoutMs: 50_000 }))).toBe("memory, crash");
  await expect.poll(() => drain.open.size, PATIENT).toBe(0);
});

test("a handshake takes no huge list of certificates or keys", async () => {
  const heavy = ({ tls, failure, at }) =>
    Promise.all(
      [{ ca: Array(1000).fill(at.cert) }, { key: Array(5).fill(at.key) }].map(
        async (options) => (await failure(tls.connect(at.secure, "127.0.0.1", options))).code,
      ),
    );
  expect((await run(heavy, [`127.0.0.1:${at.secure}`])).output).toEqual(["too_large", "too_large"]);
});
