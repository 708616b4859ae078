import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { openApp } from "../support/app.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

export const failure = (code, message = "") => ({
  ok: false,
  error: { code, message: expect.stringContaining(message) },
});

/** rho on a scratch project, with only the capabilities named, for as long as the test runs. */
export async function open(capabilities, files = {}, { settings = undefined, at = scratch(files), ...options } = {}) {
  const home = options.home ?? at.home;
  if (settings) writeFiles(home, { "settings.json": JSON.stringify(settings) });
  const events = [];
  const app = await openApp({ cwd: at.root, home, capabilities, onEvent: (event) => events.push(event), ...options });
  onTestFinished(async () => {
    await app.close();
    at[Symbol.dispose]();
  });
  const { call } = app.rho;
  async function output(tool, input = {}) {
    const result = await call(tool, input);
    expect(result).toMatchObject({ ok: true });
    return result.output;
  }
  return {
    ...at,
    at,
    app,
    call,
    output,
    of: (type) => events.filter((event) => event.type === type),
    text: (path) => readFileSync(join(at.root, path), "utf8"),
    bytes: (path) => readFileSync(join(at.root, path)),
    put: (path, content) => writeFileSync(join(at.root, path), content),
    /** Reads a file. Each line's anchor is at its number. */
    anchors: async (path) => ["0", ...anchorsIn(await output("read", { path }))],
    edit: (path, ...edits) => call("edit", { path, edits }),
  };
}

export const anchorsIn = (text) => text.match(/^\d+:[\da-f]{2}(?=\|)/gm) ?? [];

/** A server on loopback, for as long as the test runs. */
export async function serve(answer) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    answer(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address();
  return { server, requests, port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}` };
}

/** One pixel. */
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
