// The loopback servers that the network packages talk to, beside PostgreSQL and Redis.
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { type AddressInfo, createServer, type Server } from "node:net";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { WebSocketServer } from "ws";

async function listen(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return (server.address() as AddressInfo).port;
}

/** Redirects /moved, and otherwise describes the request, compressed if it may be. A WebSocket gets an echo. */
export function serveHttp(): Promise<number> {
  const server = createHttpServer(async (request, response) => {
    const { method, url, headers } = request;
    if (url === "/moved") return void response.writeHead(302, { location: "/echo" }).end();
    const reply = JSON.stringify({ method, url, type: headers["content-type"], body: await text(request) });
    const isCompressed = headers["accept-encoding"]?.includes("gzip");
    response.writeHead(200, {
      "content-type": "application/json",
      ...(isCompressed && { "content-encoding": "gzip" }),
    });
    response.end(isCompressed ? gzipSync(reply) : reply);
  });
  new WebSocketServer({ server }).on("connection", (socket) => socket.on("message", (data) => socket.send(data)));
  return listen(server);
}

/** Accepts any mail. */
export const serveSmtp = (): Promise<number> =>
  listen(
    createServer((socket) => {
      let isInMessage = false;
      socket.write("220 ready\r\n");
      const lines = createInterface({ input: socket }).on("error", () => undefined);
      lines.on("line", (line) => {
        if (isInMessage && line !== ".") return;
        isInMessage = line === "DATA";
        socket.write(isInMessage ? "354 go on\r\n" : "250 accepted\r\n");
      });
    }),
  );
