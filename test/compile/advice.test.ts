// What a plugin can't do is refused at its line when it is proposed, and following the advice works.
import { expect, test } from "vitest";
import { LINE, plugin, problem, startCompilerWithRegistry, withPackages } from "./support.ts";

const { refused, accepted, registry } = await startCompilerWithRegistry();

test("each use of what a plugin can't do is a problem at its own line", async () => {
  const top = `import http from "node:http"; import * as dgram from "dgram"; import { Worker } from "node:worker_threads"; import { watch } from "node:fs";`;
  const uses = [
    ["http.createServer().listen(80);", "createServer of node:http", "call it directly"],
    ['new Worker("a.js");', "Worker of node:worker_threads", "one thread"],
    ['watch("src");', "watch of node:fs", "call.storage"],
    ['dgram.createSocket("udp4");', "createSocket of node:dgram", "node:net"],
    ['process.chdir("src");', "chdir of node:process", "node:path"],
  ];
  const tests = "return [typeof Worker, input instanceof http.Server];";
  expect(await refused(plugin({ top, body: [...uses.map(([code]) => code), tests].join("\n") }))).toEqual(
    uses.map(([, ...phrases], index) => problem("missing_member", "demo.ts", LINE.body + index, ...phrases)),
  );
});

test("the plugin's own timers that loading leaves waiting are refused", async () => {
  const top = 'import { setTimeout as sleep } from "node:timers/promises"; void sleep(60_000).then(() => {});';
  expect(await refused(plugin({ top, setup: "setInterval(() => {}, 1000).unref();" }))).toEqual([
    problem("pending_timer", "demo.ts", LINE.top, "Await it or clear it"),
    problem("pending_timer", "demo.ts", LINE.setup, "setInterval would never fire", "call.storage"),
  ]);
});

test("a package's housekeeping timer is not refused, and neither is code that follows the advice", async () => {
  const { name } = registry.publish(
    { name: "tidy" },
    { "index.js": "exports.createCache = () => setInterval(() => {}, 500).unref();" },
  );
  const top = `import { createCache } from "${name}"; import { stat } from "node:fs/promises"; import { parseEnv } from "node:util";
    createCache(); clearTimeout(setTimeout(() => {}, 1000)); await new Promise((done) => setTimeout(done, 1));`;
  const body = `
    const { mtimeMs } = await stat("a.env"), seen = await call.storage.get("mtime");
    await call.storage.set("mtime", mtimeMs);
    const app = { fetch: async (request: Request) => new Response(new URL(request.url).pathname) };
    return [seen !== mtimeMs, await (await app.fetch(new Request("http://app/a"))).text(), parseEnv("A=1").A];`;
  const examples = '{ files: { "a.env": "" }, output: [true, "/a", "1"] }';
  await accepted(withPackages({ [name]: "1" }, { top, body, examples, fields: 'permissions: { read: ["a.env"] },' }));
});
