import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { Client } from "undici";
import type { Work } from "../tools.ts";

const DATE = "2026-01-01";

/** Loads a dynamic worker for each URL that it has not seen, with no network of its own, and hands it the request. */
const dispatcher = ({ source }: Work): string => `
  const code = {
    compatibilityDate: "${DATE}",
    globalOutbound: null,
    mainModule: "tool.js",
    modules: {
      "tool.js": ${JSON.stringify(`const run = ${source};
        export default { fetch: async (request) => Response.json(run(await request.json())) };`)},
    },
  };
  export default { fetch: (request, env) => env.loader.get(request.url, () => code).getEntrypoint().fetch(request) };`;

const configuration = (socket: string): string => `
  using Workerd = import "/workerd/workerd.capnp";
  const config :Workerd.Config = (
    services = [(name = "dispatcher", worker = (
      compatibilityDate = "${DATE}",
      modules = [(name = "dispatcher.js", esModule = embed "dispatcher.js")],
      bindings = [(name = "loader", workerLoader = ())],
    ))],
    sockets = [(name = "http", address = "unix:${socket}", http = (), service = "dispatcher")],
  );`;

export interface Workerd extends AsyncDisposable {
  pid: number;
  /** Calls the dynamic worker of that name. */
  call(worker: string, input: object): Promise<unknown>;
}

/** undici's lowest level, with no streams, on one kept connection. */
function post(client: Client, path: string, input: object): Promise<unknown> {
  return new Promise<string>((resolve, reject) => {
    let body = "";
    client.dispatch(
      { method: "POST", path, body: JSON.stringify(input) },
      {
        onRequestStart: () => undefined,
        onResponseStart: () => undefined,
        onResponseData: (_, chunk) => {
          body += chunk;
        },
        onResponseEnd: () => resolve(body),
        onResponseError: (_, error) => reject(error),
      },
    );
  }).then(JSON.parse);
}

export async function startWorkerd(work: Work): Promise<Workerd> {
  const folder = mkdtempSync(join(tmpdir(), "workerd-"));
  const socketPath = join(folder, "socket");
  writeFileSync(join(folder, "dispatcher.js"), dispatcher(work));
  writeFileSync(join(folder, "config.capnp"), configuration(socketPath));
  const binary: string = createRequire(import.meta.url)("workerd").default;
  const args = ["serve", "--experimental", "--control-fd=3", join(folder, "config.capnp")];
  const child = spawn(binary, args, { stdio: ["ignore", "inherit", "inherit", "pipe"] });
  const exited = once(child, "exit");
  const listens = await Promise.race([once(child.stdio[3] as Readable, "data"), exited.then(() => undefined)]);
  if (!listens) throw new Error("workerd ended before it listened.");
  // A shorter wait would close the connection while another contestant has its turn.
  const client = new Client("http://localhost", { socketPath, keepAliveTimeout: 600_000 });
  return {
    pid: Number(child.pid),
    call: (worker, input) => post(client, `/${worker}`, input),
    async [Symbol.asyncDispose]() {
      await client.destroy();
      child.kill("SIGKILL");
      await exited;
    },
  };
}
