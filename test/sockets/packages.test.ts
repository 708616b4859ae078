// Real clients from npm, against real servers.
import { afterAll, describe, expect, inject, test, vi } from "vitest";
import { startRegistry } from "../compile/registry.ts";
import { plugin, startRho } from "../support/rho.ts";
import { startPostgres, startRedis } from "./databases.ts";
import { startServers } from "./servers.ts";

const PASSWORD = "s3cret-of-the-database";
const PACKAGES = ["pg", "ioredis", "ws", "undici"];
const path = inject("pathWithDatabases");

describe.skipIf(!path)("clients of PostgreSQL, Redis, WebSockets and HTTP", async () => {
  if (!path) return;
  const [postgres, redis, { at }, registry] = await Promise.all([
    startPostgres(path, PASSWORD),
    startRedis(path),
    startServers(),
    startRegistry(),
  ]);
  for (const name of PACKAGES) registry.publishInstalled(name);
  const rho = await startRho();
  afterAll(async () => {
    await rho[Symbol.asyncDispose]();
    await registry.close();
  });
  const permissions = {
    net: [postgres.port, redis.port, at.https].map((port) => `localhost:${port}`),
    secrets: { WRONG_KIND: [`localhost:${postgres.port}`] },
    secretValues: ["DB_PASSWORD"],
  };
  const top = `import pg from "pg";
    import { Redis } from "ioredis";
    import { once } from "node:events";
    import { Agent } from "node:https";
    const database = { port: ${postgres.port}, user: "app", database: "postgres", ssl: { ca: ${JSON.stringify(postgres.cert)} } };
    const ca = ${JSON.stringify(at.cert)};
    let password = "";
    const pool = new pg.Pool({ ...database, password: () => password });
    const redis = new Redis(${redis.port}).on("error", () => undefined);
    const agent = new Agent({ ca, keepAlive: true, maxSockets: 1 });`;
  const body = `
    if (input.placeholder) await new pg.Client({ ...database, password: call.secret("WRONG_KIND") }).connect();
    password = call.secretValue("DB_PASSWORD");
    const { rows } = await pool.query("select $1::text as word, ssl, (select count(*) from generate_series(1, 9))::int from pg_stat_ssl where pid = pg_backend_pid()", ["é"]);
    const many = await pool.query("select repeat('x', 100) from generate_series(1, 20000)");
    const [response] = await once((await import("node:https")).get("https://localhost:${at.https}", { agent }), "response");
    await response.toArray();
    const { WebSocket } = await import("ws");
    const socket = new WebSocket("wss://localhost:${at.https}", { ca });
    await once(socket, "open");
    socket.send("ping");
    const [message] = await once(socket, "message");
    const undici = await import("undici");
    const dispatcher = new undici.Agent({ connect: { ca } });
    const reply: any = await (await undici.request("https://localhost:${at.https}/u", { dispatcher })).body.json();
    return [rows, many.rowCount, await redis.incr("calls"), response.statusCode, String(message), reply.url];`;
  const dependencies = Object.fromEntries(PACKAGES.map((name) => [name, "*"]));
  rho.save("clients/package.json", JSON.stringify({ dependencies }));
  rho.save(
    "clients/index.ts",
    plugin("clients", body, { top, fields: `permissions: ${JSON.stringify(permissions)},` }),
  );

  test("a pool, a client and an agent at the top of a module work in every call", async () => {
    vi.stubEnv("npm_config_registry", registry.url);
    await rho.approveAll().finally(vi.unstubAllEnvs);
    await rho.setSecret("DB_PASSWORD", PASSWORD);
    for (const calls of [1, 2]) {
      const output = [[{ word: "é", ssl: true, count: 9 }], 20_000, calls, 200, "ping", "/u"];
      expect(await rho.call("clients")).toEqual({ ok: true, output });
    }
  });

  test("a placeholder that is hashed as a password fails with advice", async () => {
    await rho.setSecret("WRONG_KIND", "an0ther-secret");
    const { error } = await rho.call("clients", { placeholder: true });
    expect(error.message).toMatch(
      /authentication failed.*\nIf WRONG_KIND is the connection's password, use call.secretValue/,
    );
  });
});
