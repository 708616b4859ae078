// Starts the machine's PostgreSQL and Redis on loopback, with scratch data, until the test file ends.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { makeCertificate } from "../support/certificate.ts";
import { findFreePort } from "./servers.ts";

const NOBODY = 65_534;

/** Resolves once the server has printed `ready`. `stop` is the signal that ends it at once. */
async function startServer(folder, [program, ...args], options, ready, stop) {
  const child = spawn(program, args, { ...options, cwd: folder });
  const ended = once(child, "exit");
  afterAll(async () => {
    child.kill(stop);
    await ended;
    rmSync(folder, { recursive: true, force: true });
  });
  let printed = "";
  await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (text) => {
        printed += text;
        if (printed.includes(ready)) resolve();
      });
    ended.then(() => reject(new Error(printed)), reject);
  });
}

/** It takes only TLS connections, from the user "app" with a SCRAM password. */
export async function startPostgres(path, password) {
  const folder = mkdtempSync(join(tmpdir(), "rho-postgres-"));
  const { cert, certFile, keyFile } = makeCertificate(folder);
  chmodSync(keyFile, 0o600);
  writeFileSync(join(folder, "password"), password);
  writeFileSync(join(folder, "hba.conf"), "hostssl all app 127.0.0.1/32 scram-sha-256\n");
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  for (const name of user.uid ? ["", ...readdirSync(folder)] : []) chownSync(join(folder, name), NOBODY, NOBODY);
  const options = { ...user, cwd: folder, env: { PATH: path, LC_ALL: "C" } };
  execFileSync("initdb", "-D data -U app -A scram-sha-256 -E UTF8 --pwfile=password --no-sync".split(" "), options);
  const port = await findFreePort();
  const settings = {
    ...{ port, listen_addresses: "127.0.0.1", unix_socket_directories: "", fsync: "off" },
    ...{ ssl: "on", ssl_cert_file: certFile, ssl_key_file: keyFile, hba_file: join(folder, "hba.conf") },
  };
  const flags = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
  await startServer(folder, ["postgres", "-D", "data", ...flags], options, "ready to accept connections", "SIGQUIT");
  return { port, cert };
}

export async function startRedis(path) {
  const port = await findFreePort();
  const command = ["redis-server", "--port", String(port), "--bind", "127.0.0.1", "--save", ""];
  const folder = mkdtempSync(join(tmpdir(), "rho-redis-"));
  await startServer(folder, command, { env: { PATH: path } }, "Ready to accept connections", "SIGKILL");
  return { port };
}
