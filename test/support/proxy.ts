import { once } from "node:events";
import { createServer, request as send } from "node:http";
import { connect } from "node:net";
import { onTestFinished } from "vitest";

const CREDENTIALS = `Basic ${Buffer.from("me:p@ss").toString("base64")}`;

/** A proxy that needs a password, and takes every host to be 127.0.0.1. It lasts as long as the running test. */
export async function startProxy() {
  /** Each request that it passed on, as "GET http://host/path" or "CONNECT host:port". */
  const seen: string[] = [];
  const sockets = new Set();
  const server = createServer((request, response) => {
    const { "proxy-authorization": given, ...headers } = request.headers;
    if (given !== CREDENTIALS) return response.writeHead(407, { "proxy-authenticate": "Basic" }).end();
    seen.push(`${request.method} ${request.url}`);
    const { port, pathname, search } = new URL(request.url);
    const onward = send(
      { host: "127.0.0.1", port, path: pathname + search, method: request.method, headers },
      (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    request.pipe(onward).on("error", () => response.writeHead(502).end());
  });
  server.on("connect", (request, client) => {
    sockets.add(client.on("error", () => undefined));
    if (request.headers["proxy-authorization"] !== CREDENTIALS) return client.end("HTTP/1.1 407 Refused\r\n\r\n");
    seen.push(`CONNECT ${request.url}`);
    const onward = connect(Number(request.url.split(":").at(-1)), "127.0.0.1", () => {
      client.write("HTTP/1.1 200 Connection established\r\n\r\n");
      client.pipe(onward).pipe(client);
    });
    sockets.add(onward.on("error", () => client.end("HTTP/1.1 502 Bad gateway\r\n\r\n")));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => {
    server.close().closeAllConnections();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(close);
  const host = `127.0.0.1:${server.address().port}`;
  const url = `http://me:p%40ss@${host}`;
  return { host, seen, close, env: { HTTP_PROXY: url, HTTPS_PROXY: url } };
}
