import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { relative } from "node:path";
import { expect, test } from "vitest";
import { placeholderFor } from "../../base/secrets/placeholders.ts";
import { filesWith } from "../secrets/support.ts";
import { startModel } from "../support/model.ts";
import { plugin, project, startRho } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { statePath } from "./state.ts";

// JSON and URLs spell its end differently, and more so each time that they are nested. Its start stays the same.
const NEEDLE = "tok9f3aQ7Zx41bK";
const VALUE = `${NEEDLE}/+"\\end`;
const MARK = placeholderFor("TOKEN");

const stored = (at) => JSON.parse(readFileSync(statePath(at, "secrets.json"), "utf8"));

/** Repeats a request's token and URL in every part of its reply. */
async function startEcho() {
  const tokens = [];
  const server = createServer(({ url, headers }, response) => {
    const token = String(headers["x-token"]);
    tokens.push(token);
    if (url.startsWith("/garbled")) return response.socket.end(`HTTP/1.1 ${token}\r\n\r\n`);
    if (url.startsWith("/away")) return response.writeHead(302, { location: `ftp://127.0.0.1${url}` }).end();
    response.writeHead(url.startsWith("/error") ? 500 : 200, token, { "x-echo": token });
    response.end(JSON.stringify({ token, url }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(server, { tokens, host: `127.0.0.1:${server.address().port}` });
}

const leaky = (host, version) =>
  plugin(
    "leaky",
    `const token = call.secret("TOKEN");
     const file = await readFile("notes.txt", "utf8");
     const got: unknown[] = ["${version}", file, JSON.stringify({ file })];
     for (const path of ["ok", "error", "away", "garbled"]) {
       const asked = fetch("http://${host}/" + path + "?token=" + token, { headers: { "x-token": token } });
       got.push(await asked.then(
         async (reply) => [reply.url, reply.statusText, [...reply.headers], await reply.text()],
         (error) => [error.message, String(error.cause)],
       ));
     }
     console.log(got, JSON.stringify(got));
     call.progress(JSON.stringify(got));
     await call.storage.set("got", got);
     await call.storage.set(file, { [file]: 1 });
     if (input.end === "refuse") throw new ToolError(JSON.stringify(got));
     if (input.end === "crash") throw new Error(JSON.stringify(got));
     return { got, kept: await call.storage.get(file), all: await call.storage.entries() };`,
    {
      version,
      top: 'import { readFile } from "node:fs/promises";',
      fields: `permissions: { read: ["notes.txt"], net: ["${host}"], secrets: { TOKEN: ["${host}"] } },`,
    },
  );

test("a planted secret reaches its server, and appears nowhere else", async () => {
  await using echo = await startEcho();
  await using rho = await startRho({ "notes.txt": `the token is ${VALUE}` });
  const seen = { set: await rho.begin(["secret", "set", "TOKEN"], { input: VALUE }).done };
  rho.save("leaky.ts", leaky(echo.host, "1.0.0"));
  await rho.approveAll();

  const marked = {};
  for (const end of ["return", "refuse", "crash"]) marked[end] = await rho.call("leaky", { end, given: VALUE });
  expect(marked.return).toMatchObject({ ok: true, output: { kept: { [`the token is ${MARK}`]: 1 } } });
  expect([marked.refuse.error.code, marked.crash.error.code]).toEqual(["tool_error", "crashed"]);
  expect(echo.tokens).toEqual(Array(12).fill(VALUE));

  rho.save("leaky.ts", leaky(echo.host, "2.0.0"));
  const calls = [
    { tool: "leaky", input: { end: "refuse" } },
    { tool: "plugin_status", input: { name: "leaky" } },
    { tool: "plugin_propose" },
  ];
  await using model = await startModel([{ calls }, { text: "Done." }]);
  await rho.close();
  seen.agent = await rho.begin([`use the token ${VALUE}`], { env: { ...rho.env, ...model.anthropicEnv } }).done;
  expect([seen.agent.status, model.requests[1].results.length]).toEqual([0, 3]);
  marked.model = model.requests;
  for (const command of ["call leaky", "try leaky --live", "logs leaky", "show leaky", "review --json"]) {
    marked[command] = await rho.cli(...command.split(" "));
  }

  for (const [place, found] of Object.entries({ ...seen, ...marked })) {
    expect.soft(JSON.stringify(found), place).not.toContain(NEEDLE);
    if (place in marked) expect.soft(JSON.stringify(found), place).toContain(MARK);
  }
  expect(filesWith(statePath(rho), MARK).sort()).toEqual([
    "audit.jsonl",
    expect.stringMatching(/^sessions\//),
    "state.db",
  ]);
  expect(filesWith(rho.base, NEEDLE).sort()).toEqual([
    relative(rho.base, statePath(rho, "secrets.json")),
    "project/notes.txt",
  ]);
});

test("a secret is set from stdin as people save it, listed by name, and removed", async () => {
  using at = project();
  const set = async (name, input) =>
    JSON.parse((await at.begin(["secret", "set", name, "--json"], { input }).done).stdout);
  await set("TOKEN", `\uFEFF${VALUE}\r\n`);
  expect(stored(at)).toEqual({ TOKEN: VALUE });
  expect(statSync(statePath(at, "secrets.json")).mode & 0o777).toBe(0o600);
  expect(await set("TOKEN", "two lines\r\nof text\r\n")).toMatchObject({ error: { code: "invalid_input" } });
  expect(await set("TOKEN", "")).toMatchObject({ error: { code: "invalid_input" } });
  expect(await at.json("secret", "list")).toEqual({ secrets: [{ name: "TOKEN", set: true, usedBy: [] }] });
  expect(stored(at)).toEqual({ TOKEN: VALUE });

  writeFiles(statePath(at), { "secrets.json.new": VALUE }); // What a kill in `rho secret set` can leave.
  expect(await at.json("secret", "remove", "TOKEN")).toEqual({ secrets: [] });
  expect(filesWith(at.home, NEEDLE)).toEqual([]);
  expect(await at.json("secret", "remove", "TOKEN")).toMatchObject({ error: { code: "secret_missing" } });
});

test("on a terminal, a secret is not echoed, and Ctrl-C changes nothing", async () => {
  using at = project();
  for (const [keys, status] of [
    [`${VALUE}\r`, 0],
    ["another value\x03", 1],
  ]) {
    await using running = at.begin(["secret", "set", "TOKEN"], { terminal: true });
    await running.sees("Value of TOKEN (not shown): ");
    running.type(keys);
    expect(await running.done).toMatchObject({ status, stdout: expect.not.stringContaining(keys.slice(0, 8)) });
    expect(stored(at)).toEqual({ TOKEN: VALUE });
  }
});
