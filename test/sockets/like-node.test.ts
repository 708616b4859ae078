import { afterAll, expect, test } from "vitest";
import { startRho } from "../support/rho.ts";
import { PROBE, probeParts, runInNode, toInput } from "./probe.ts";
import { startServers } from "./servers.ts";

const { at, entries } = await startServers();
const rho = await startRho();
afterAll(() => rho[Symbol.asyncDispose]());
await rho.install("probe", PROBE, probeParts({ net: entries }));

const SCENARIOS = {
  "the order of a socket's events, and its state": async ({ net, once, at }) => {
    const seen = [];
    const socket = net.connect(at.echo, "127.0.0.1");
    for (const name of ["connect", "ready", "data", "end", "close"])
      socket.on(name, () => seen.push(`${name} ${socket.connecting} ${socket.destroyed}`));
    seen.push(socket.readyState, socket.pending);
    await once(socket.setEncoding("utf8").setNoDelay().setKeepAlive(true).end("héllo"), "connect");
    seen.push(socket.remoteAddress, socket.remotePort === at.echo, socket.address().family);
    await once(socket, "close");
    return [seen, socket.bytesRead, socket.bytesWritten];
  },
  "localhost, a half-close and backpressure": async ({ net, once, text, at }) => {
    const socket = net.connect({ port: at.count });
    const hasRoom = socket.write(Buffer.alloc(3e6));
    await once(socket, "drain");
    socket.cork();
    socket.write("00ff", "hex");
    socket.write("é", "latin1");
    return [hasRoom, await text(socket.end())];
  },
  "megabytes in both directions": async ({ net, crypto, at }) => {
    const sent = crypto.randomBytes(60_000);
    const whole = Buffer.concat(Array(60).fill(sent));
    return whole.equals(Buffer.concat(await net.connect(at.echo, "127.0.0.1").end(whole).toArray()));
  },
  "reading into a small buffer": async ({ net, once, at }) => {
    const parts = [];
    const onread = {
      buffer: Buffer.alloc(3),
      callback: (size, buffer) => parts.push(buffer.toString("utf8", 0, size)),
    };
    await once(net.connect({ port: at.echo, host: "127.0.0.1", onread }).end("abcdefgh"), "close");
    return parts;
  },
  "a refused connection, and the same socket connected again": async ({ net, failure, text, at }) => {
    const socket = net.connect(at.closed, "127.0.0.1");
    const error = await failure(socket);
    await new Promise((resolve) => socket.once("close", resolve));
    return [{ ...error }, error.message, await text(socket.connect(at.echo, "127.0.0.1").end("again"))];
  },
  "a reset, a timeout and an abort": async ({ net, once, failure, at }) => {
    const reset = net.connect(at.reset, "127.0.0.1");
    reset.write("x");
    const { code, syscall } = await failure(reset);
    const controller = new AbortController();
    const idle = net.connect({ port: at.echo, host: "127.0.0.1", timeout: 20, signal: controller.signal });
    await once(idle, "timeout");
    controller.abort();
    return [code, syscall, (await failure(idle)).code];
  },
  "a lookup of the plugin's own, and dns": async ({ net, dns, text, at }) => [
    await text(net.connect({ port: at.echo, host: "localhost", family: 4, lookup: dns.lookup }).end("found")),
    await dns.promises.lookup("localhost", 4),
    await dns.promises.lookup("127.0.0.1", { all: true }),
  ],
  BlockList: ({ net }) => {
    const list = new net.BlockList();
    list.addSubnet("10.0.0.0", 8);
    list.addRange("192.0.2.1", "192.0.2.9");
    list.addAddress("2001:db8:0::1", "ipv6");
    const checked = [
      ["10.9.0.1"],
      ["11.0.0.1"],
      ["192.0.2.9"],
      ["::ffff:10.0.0.1", "ipv6"],
      ["2001:db8::1", "ipv6"],
      ["x"],
    ];
    return [list.rules, checked.map((args) => list.check(...args)), net.SocketAddress.parse("[::1]:80")];
  },
  "TLS with an authority and ALPN": async ({ tls, once, text, at }) => {
    const socket = tls.connect(at.secure, "localhost", { ca: [Buffer.from(at.cert)], ALPNProtocols: ["one", "two"] });
    socket.write("early ");
    await once(socket, "secureConnect");
    const { issuerCertificate, ...certificate } = socket.getPeerCertificate(true);
    const session = [socket.authorized, socket.alpnProtocol, socket.getProtocol(), socket.getCipher()];
    return [certificate, issuerCertificate.fingerprint, session, await text(socket.end("late"))];
  },
  "servers that TLS must not trust": async ({ tls, once, failure, at }) => {
    const options = { host: "127.0.0.1", port: at.secure };
    const refused = [
      {},
      { ca: at.cert, servername: "other.test" },
      { ca: at.cert, checkServerIdentity: () => new Error("no") },
    ];
    const errors = await Promise.all(refused.map((more) => failure(tls.connect({ ...options, ...more }))));
    const lax = tls.connect({ ...options, rejectUnauthorized: false });
    await once(lax, "secureConnect");
    const plain = await failure(tls.connect({ ...options, port: at.http }));
    return [
      errors.map(({ code, message }) => [code, message]),
      lax.destroy().authorized,
      lax.authorizationError,
      plain.code,
    ];
  },
  "a client certificate with an encrypted key": async ({ tls, crypto, text, at }) => {
    const key = crypto
      .createPrivateKey(at.key)
      .export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase: "p" });
    const secureContext = tls.createSecureContext({ ca: at.cert, cert: at.cert, key, passphrase: "p" });
    return text(tls.connect({ host: "127.0.0.1", port: at.mutual, servername: "localhost", secureContext }));
  },
  "STARTTLS on an open socket": async ({ net, tls, once, text, at }) => {
    const socket = net.connect(at.starttls, "localhost");
    socket.write("please");
    const [answer] = await once(socket, "data");
    const closed = once(socket, "close");
    const secure = tls.connect({ socket, ca: at.cert });
    return [String(answer), await text(secure.end("private")), secure.authorized, (await closed).length > 0];
  },
  "TLS over a socket that is still connecting, and over a stream": async ({ net, tls, stream, text, at }) => {
    const [one, other] = [net.connect(at.secure, "localhost"), net.connect(at.secure, "localhost")];
    const [near, far] = stream.duplexPair();
    far.pipe(other).pipe(far);
    return Promise.all([one, near].map((socket) => text(tls.connect({ socket, ca: at.cert }).end("over"))));
  },
  "ordinary HTTP requests": async ({ http, once, text, at }) => {
    const send = async (path, options, ...parts) => {
      const request = http.request(`http://127.0.0.1:${at.http}${path}`, options);
      for (const part of parts) request.write(part);
      const [response] = await once(request.end(), "response");
      const { statusCode, statusMessage, headers } = response;
      const body = await text(response);
      return [
        statusCode,
        statusMessage,
        headers["set-cookie"],
        headers.location,
        body.slice(0, 200),
        body.length,
        response.complete,
      ];
    };
    const agent = new http.Agent({ keepAlive: true, maxSockets: 1 });
    return Promise.all([
      send("/a?b=c", { auth: "me:pw", agent }),
      send("/a", { method: "POST", agent }, "in ", "parts"),
      send("/a", { method: "PUT", headers: { "content-length": 3, expect: "100-continue" }, agent: false }, "abc"),
      send("/a", { method: "HEAD" }),
      send("/moved", {}),
      send("/large", {}),
    ]);
  },
  "HTTP requests that fetch can't make": async ({ http, https, once, text, at }) => {
    const send = async (client, options, body) =>
      text((await once(client.request({ host: "127.0.0.1", port: at.http, ...options }).end(body), "response"))[0]);
    const agent = new https.Agent({ ca: at.cert, keepAlive: true });
    const replies = [
      await send(http, { headers: { "content-length": 5 } }, "a GET"),
      await send(http, { headers: { host: "other.test" } }),
      await send(http, { path: "/a/../b" }),
      await send(https, { port: at.https, agent }),
      await send(https, { port: at.https, agent, method: "POST" }, "reused"),
      await send(https, { port: at.https, rejectUnauthorized: false }),
    ];
    agent.destroy();
    return replies;
  },
  "HTTP that fails, times out or streams": async ({ http, https, once, failure, at }) => {
    const get = (path, port = at.http) => http.get({ host: "127.0.0.1", port, path, timeout: 20 });
    const codes = [get("/", at.closed), get("/hangup"), https.get(`https://127.0.0.1:${at.https}`)].map(failure);
    codes.push(once(get("/cut"), "response").then(([response]) => failure(response.resume())));
    const silent = get("/silent");
    await once(silent, "timeout");
    codes.push(failure(silent.destroy()));
    const [events] = await once(get("/events"), "response");
    const [first] = await once(events, "data");
    events.destroy();
    return [(await Promise.all(codes)).map(({ code }) => code), String(first)];
  },
  "a compressed response, unpacked as clients do": async ({ http, zlib, once, text, at }) => {
    const [response] = await once(
      http.get(`http://127.0.0.1:${at.http}/gzip`, { headers: { "accept-encoding": "gzip" } }),
      "response",
    );
    return text(response.headers["content-encoding"] === "gzip" ? response.pipe(zlib.createGunzip()) : response);
  },
  "an upgrade": async ({ http, once, at }) => {
    const headers = { connection: "upgrade", upgrade: "websocket", "sec-websocket-version": 13 };
    const request = http.request({ host: "127.0.0.1", port: at.http, headers });
    const [response, socket] = await once(
      request.setHeader("sec-websocket-key", `${"A".repeat(22)}==`).end(),
      "upgrade",
    );
    socket.write(Buffer.from([0x81, 0x81, 0, 0, 0, 0, 0x61]));
    const [frame] = await once(socket, "data");
    socket.destroy();
    return [response.statusCode, response.rawHeaders, [...frame]];
  },
  WebSocket: async ({ once, at }) => {
    const socket = new WebSocket(`ws://localhost:${at.http}/`, ["chat"]);
    await once(socket, "open");
    socket.send("x".repeat(5000));
    const [{ data }] = await once(socket, "message");
    socket.send(new Uint8Array([1, 2]));
    const [{ data: blob }] = await once(socket, "message");
    socket.close(4000, "done");
    const [{ code, reason, wasClean }] = await once(socket, "close");
    const [{ type }] = await once(new WebSocket(`ws://127.0.0.1:${at.closed}`), "error");
    return [data.length, [...(await blob.bytes())], socket.protocol, socket.extensions, code, reason, wasClean, type];
  },
};

test.for(Object.entries(SCENARIOS))("as in Node: %s", async ([, scenario]) => {
  expect(await rho.call("probe", toInput(scenario, at))).toEqual({ ok: true, output: await runInNode(scenario, at) });
});

test("the isolate stays warm unless a call leaves a socket open", async () => {
  const count = async ({ net, http, once, text, at }) => {
    await text((await once(http.get(`http://127.0.0.1:${at.http}`), "response"))[0]);
    const socket = net.connect(at.echo, "127.0.0.1").resume();
    await once(socket, "connect");
    if (!at.leavesOpen) socket.destroy();
    globalThis.calls = (globalThis.calls ?? 0) + 1;
    return globalThis.calls;
  };
  const counts = [];
  for (const leavesOpen of [false, false, true, false])
    counts.push((await rho.call("probe", toInput(count, { ...at, leavesOpen }))).output);
  expect(counts).toEqual([1, 2, 3, 1]);
});

test("the certificate of an ordinary https request's server can be read only by a connection of its own", async () => {
  const inspect = async ({ https, once, at }) => {
    const [socket] = await once(
      https.request(`https://127.0.0.1:${at.https}`).on("error", () => {}),
      "socket",
    );
    await once(socket, "secureConnect");
    return [socket.getPeerCertificate().subject.CN, socket.destroy().encrypted];
  };
  expect(await rho.call("probe", toInput(inspect, at))).toEqual({ ok: true, output: ["localhost", true] });
});
