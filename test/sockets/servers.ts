// Loopback servers for the socket tests. Each lasts until its test file ends.
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import tls from "node:tls";
import { gzipSync } from "node:zlib";
import { afterAll } from "vitest";
import { WebSocketServer } from "ws";
import { makeCertificate } from "../support/certificate.ts";
import { scratch } from "../support/scratch.ts";

const ignore = () => undefined;

/** Starts `server`, and gives its port and the sockets that are open on it. */
export async function listen(server) {
  const open = new Set();
  let accepted = 0;
  server.on("connection", (socket) => {
    accepted++;
    open.add(socket.on("error", ignore).on("close", () => open.delete(socket)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterAll(() => {
    server.close();
    for (const socket of open) socket.destroy();
  });
  return { port: server.address().port, open, accepted: () => accepted };
}

export async function findFreePort() {
  const server = net.createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

export function createCertificate() {
  const folders = scratch();
  afterAll(() => folders[Symbol.dispose]());
  return makeCertificate(folders.root);
}

async function serveHttp(request, response) {
  const body = Buffer.concat(await request.toArray()).toString();
  const { pathname } = new URL(request.url, "http://x");
  if (pathname === "/moved") return response.writeHead(302, { location: "/elsewhere" }).end();
  if (pathname === "/gzip") return response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("unpacked"));
  if (pathname === "/hangup") return request.socket.destroy();
  if (pathname === "/cut")
    return response.writeHead(200, { "content-length": 99 }).write("a", () => request.socket.destroy());
  if (pathname === "/silent") return;
  if (pathname === "/events") return response.writeHead(200).write("first\n");
  if (pathname === "/large") return response.end(Buffer.alloc(3e6, "x"));
  const { method, url, headers } = request;
  response.setHeader("set-cookie", ["a=1", "b=2"]).statusMessage = "Fine";
  response.end(JSON.stringify({ method, url, body, host: headers.host.split(":")[0], auth: headers.authorization }));
}

function withWebSockets(server) {
  const sockets = new WebSocketServer({ server, perMessageDeflate: true });
  sockets.on("headers", (headers) => headers.push("X-Empty:", "X-Padded:  é  "));
  sockets.on("connection", (socket) =>
    socket.on("error", ignore).on("message", (data, binary) => socket.send(data, { binary })),
  );
  return server;
}

/** One server of each kind. `at` has their ports, and the certificate that those with TLS use. */
export async function startServers() {
  const { key, cert } = createCertificate();
  const echo = (socket) => socket.on("error", ignore).pipe(socket);
  const kinds = {
    echo: net.createServer({ allowHalfOpen: true }, echo),
    /** Replies only after the client has closed its half. */
    count: net.createServer({ allowHalfOpen: true }, (socket) => {
      let bytes = 0;
      socket.on("data", (chunk) => (bytes += chunk.length)).on("end", () => socket.end(`${bytes} bytes`));
    }),
    reset: net.createServer((socket) => socket.once("data", () => socket.resetAndDestroy())),
    secure: tls.createServer({ key, cert, ALPNProtocols: ["two", "one"] }, echo),
    mutual: tls.createServer({ key, cert, ca: cert, requestCert: true }, (socket) =>
      socket.on("error", ignore).end(`${socket.getPeerCertificate().subject.CN} for ${socket.servername}`),
    ),
    starttls: net.createServer((socket) =>
      socket.once("data", () =>
        socket.write("S", () => echo(new tls.TLSSocket(socket, { isServer: true, key, cert }))),
      ),
    ),
    http: withWebSockets(http.createServer(serveHttp)),
    https: withWebSockets(https.createServer({ key, cert, ALPNProtocols: ["h2", "http/1.1"] }, serveHttp)),
  };
  const servers = {};
  for (const [name, server] of Object.entries(kinds)) servers[name] = await listen(server);
  const ports = { ...Object.fromEntries(Object.entries(servers).map(([name, { port }]) => [name, port])) };
  ports.closed = await findFreePort();
  return { servers, at: { ...ports, key, cert }, entries: Object.values(ports).map((port) => `127.0.0.1:${port}`) };
}
