import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, onTestFinished } from "vitest";
import { effectsWith } from "../support/effects.ts";
import { startSandbox } from "../support/sandbox.ts";

export const FS = 'import * as fs from "node:fs"; import * as fsp from "node:fs/promises";';
export const SLEEP = "const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));";
export const PATIENT = { timeout: 20_000, interval: 20 };
export const hasProc = process.platform === "linux";

/** One sandbox for a whole file of tests. */
export function sharedSandbox(files = {}) {
  const box = startSandbox(files);
  afterAll(() => box[Symbol.asyncDispose]());
  return box;
}

/** Calls the probe against these effects alone. */
export const callWith = (box, build, effects = {}, options = {}, input = {}) =>
  box.sandbox.run(build, { type: "tool", name: "probe" }, input, effectsWith(effects), { approved: true, ...options });

/** Summarizes how a call ended, in a word or two. */
export const ending = (outcome) => (outcome.ok ? "ok" : `${outcome.error.code}, ${outcome.blame}`);

/** A body that awaits each expression in turn, and gives its value or its error's code under the same key. */
export const attempts = (expressions) =>
  `const results = {};\n${Object.entries(expressions)
    .map(
      ([key, code]) =>
        `try { results[${JSON.stringify(key)}] = (await (${code})) ?? "done"; } catch (e) { results[${JSON.stringify(key)}] = e.code ?? e.cause?.code ?? e.message; }`,
    )
    .join("\n")}\nreturn results;`;

/** A server on loopback that lasts as long as the running test. */
export async function serve(handler = (_request, response) => response.end("hello")) {
  const requests = [];
  const sockets = new Set();
  const connections = [];
  const server = createServer((request, response) => {
    requests.push(request);
    handler(request, response);
  });
  server.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
  server.on("connection", (socket) => connections.push(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}`, requests, sockets, connections };
}

export const toLoopback = async () => [{ address: "127.0.0.1", family: 4 }];
