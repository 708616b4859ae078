import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { GLOBALS, MODULES } from "../../sandbox/guest/manifest.ts";
import { startSandbox } from "../support/sandbox.ts";

// What has no counterpart in Node to compare with.

const box = startSandbox({ "open/a.txt": "a", "closed/b.txt": "b" });
const server = createServer((request, response) => {
  if (request.url === "/reset") request.socket.destroy();
  else if (request.url === "/endless") response.write("first");
  else if (request.url !== "/silent") response.end("{}");
});
const imports = `import fs from "node:fs"; import fsp from "node:fs/promises";`;
let host: string;

beforeAll(async () => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  host = `127.0.0.1:${server.address().port}`;
});
afterAll(async () => {
  server.close().closeAllConnections();
  await box[Symbol.asyncDispose]();
});

const permissions = () => ({ read: ["open/**"], write: ["out/**"], net: [host] });
const run = (body, more = {}) =>
  box.run(body, { imports, input: { url: `http://${host}` }, permissions: permissions(), ...more });

test("every global is there, and every module has exactly the members that the check is told of", async () => {
  const listed = JSON.parse(readFileSync(new URL("../../dist/guest/exports.json", import.meta.url), "utf8"));
  const names = Object.keys(MODULES);
  const { output, error } = await run(
    `return {
      absent: input.globals.filter((name) => globalThis[name] === undefined),
      missing: [${names.map((_, index) => `m${index}`)}].flatMap((module, index) =>
        input.members[index].filter((member) => module[member] === undefined).map((member) => input.names[index] + "." + member)),
    };`,
    {
      imports: names.map((name, index) => `import m${index} from "node:${name}";`).join("\n"),
      input: {
        names,
        globals: Object.values(GLOBALS).flat(),
        // The last two are undefined in Node too.
        members: names.map((name) =>
          listed[MODULES[name]].filter((member) => !["default", "exitCode", "_maxListeners"].includes(member)),
        ),
      },
    },
  );
  expect(error).toBeUndefined();
  expect(output).toEqual({ absent: [], missing: [] });
});

test("reading, writing, logging and fetching text load neither Buffer nor streams", async () => {
  const { output } = await run(`
    await fsp.mkdir("out", { recursive: true });
    await fsp.writeFile("out/a.txt", await fsp.readFile("open/a.txt", "utf8"));
    console.log("fetched", Object.keys(await (await fetch(input.url, { method: "POST", body: "{}" })).json()).length);
    return ["fetch", "Buffer", "ReadableStream", "Blob"].filter((name) => "value" in Object.getOwnPropertyDescriptor(globalThis, name));`);
  expect(output).toEqual(["fetch"]);
});

test("a refusal has the code denied, whichever way it is reached", async () => {
  const { output } = await run(
    `const codes = await Promise.all([
      async () => fs.readFileSync("closed/b.txt"), () => fsp.access("closed/b.txt"), () => fsp.open("closed/b.txt"),
      () => fsp.copyFile("open/a.txt", "closed/c"), () => fs.createReadStream("closed/b.txt").toArray(),
      async () => fs.globSync("closed/*"), async () => fs.statSync("closed/b.txt", { throwIfNoEntry: false }), () => fetch(input.url),
    ].map((work) => work().catch((error) => error.code)));
    return [codes, fs.existsSync("closed/b.txt"), fs.globSync("**/*.txt")];`,
    { permissions: { ...permissions(), net: [] } },
  );
  expect(output).toEqual([Array(8).fill("denied"), false, ["open/a.txt"]]);
});

test("writing needs no permission to read", async () => {
  const { error } = await run(`
    await fsp.mkdir("out", { recursive: true });
    const handle = await fsp.open("out/handle", "w");
    await Promise.all([handle.write("a"), handle.write("b")]);
    await handle.close();
    await new Promise((resolve, reject) => fs.createWriteStream("out/stream").on("error", reject).end("c", resolve));
    await fsp.cp("open", "out/copy", { recursive: true });`);
  expect(error).toBeUndefined();
  const written = ["handle", "stream", "copy/a.txt"].map((name) => readFileSync(`${box.root}/out/${name}`, "utf8"));
  expect(written).toEqual(["ab", "c", "a"]);
});

test("what was written to a stream reaches its file, though the call didn't wait", async () => {
  const body = `fs.mkdirSync("out", { recursive: true });
    fs.createWriteStream("out/empty").end();
    const ended = fs.createWriteStream("out/ended");
    kept ??= fs.createWriteStream("out/kept");
    for (const word of ["a", "b", "c"]) [ended, kept].forEach((stream) => stream.write(word));
    ended.end("!");`;
  const build = await box.prepare(body, { imports: `${imports} let kept;`, permissions: permissions() });
  for (const _ of [1, 2]) expect(await box.call(build)).toMatchObject({ ok: true });
  const written = ["empty", "ended", "kept"].map((name) => readFileSync(`${box.root}/out/${name}`, "utf8"));
  expect(written).toEqual(["", "abc!", "abcabc"]);
});

test.each([
  [`fs.createWriteStream("closed/c").end("c")`, "none", /may not write/],
  [`await fsp.copyFile("open/none", "out/a")`, "none", /^ENOENT.*copyfile/],
  [`fs.readFile("open/none", (error) => { throw error; }); await new Promise(() => {})`, "none", /^ENOENT/],
  [`await fetch(input.url + "/reset")`, "none", /^fetch failed \(.+\)/],
  [`await fetch(input.url + "/silent", { signal: AbortSignal.timeout(1) })`, "none", /timeout/],
  [`await fsp.readFile("open/a.txt", { signal: AbortSignal.abort() })`, "none", /aborted/],
  [`await fsp.readFile(undefined)`, "crash", /^TypeError: The "path" argument/],
  [`fs.stat("open", () => { throw new Error("mine"); }); await new Promise(() => {})`, "crash", /mine/],
])("uncaught, %s is blamed on %s", async (body, blame, message) => {
  expect(await run(body)).toMatchObject({ blame, error: { message: expect.stringMatching(message) } });
});

test.each([
  ["is never touched", "response.status"],
  ["is read in part", "await response.body.getReader().read()"],
  ["is cancelled", "response.body.cancel()"],
])("the isolate stays warm when a body %s", async (_, use) => {
  const body = `const response = await fetch(input + "/endless"); ${use}; return ++calls;`;
  const build = await box.prepare(body, { imports: "let calls = 0;", permissions: permissions() });
  await box.call(build, { input: `http://${host}` });
  expect(await box.call(build, { input: `http://${host}` })).toMatchObject({ output: 2 });
});

test("console formats as Node does, and writes to the log", async () => {
  const { notes } = await run(`
    console.log("plain", 1); console.warn("%s!", "hey", { a: [1n] }); console.group("group"); console.error("two\\nlines"); console.groupEnd();
    console.debug(new Map([[1, 2]])); console.count(); console.assert(false, "no"); process.stdout.write("out\\n"); console.table([{ a: 1 }, { b: "x" }]);`);
  expect(notes.map(({ level, text }) => `${level}: ${text}`)).toEqual([
    "info: plain 1",
    "warn: hey! { a: [ 1n ] }",
    "info: group",
    "error:   two\n  lines",
    "debug: Map(1) { 1 => 2 }",
    "info: default: 1",
    "warn: Assertion failed: no",
    "info: out",
    `info: ${[
      "┌─────────┬───┬─────┐",
      "│ (index) │ a │ b   │",
      "├─────────┼───┼─────┤",
      "│ 0       │ 1 │     │",
      "│ 1       │   │ 'x' │",
      "└─────────┴───┴─────┘",
    ].join("\n")}`,
  ]);
});

test("call.progress reports, and call.signal aborts what waits on it when the call is cancelled", async () => {
  const cancel = new AbortController();
  server.once("request", () => cancel.abort());
  const body = `
    call.progress("asking, aborted: " + call.signal.aborted);
    await fetch(input.url + "/silent", { signal: call.signal }).catch((error) => call.progress(error.name));`;
  expect(await run(body, { signal: cancel.signal })).toMatchObject({
    error: { code: "cancelled" },
    notes: ["asking, aborted: false", "AbortError"].map((text) => ({ type: "progress", text })),
  });
});

test("process and os show nothing of the host", async () => {
  const { output } = await run(`const os = process.getBuiltinModule("os");
    return [process.env, process.argv, process.pid, os.homedir(), os.hostname(), os.userInfo().username, os.totalmem(), os.networkInterfaces()];`);
  expect(output).toEqual([
    {},
    ["/usr/local/bin/node", "plugin"],
    1,
    "/home/plugin",
    "localhost",
    "plugin",
    2 ** 27,
    {},
  ]);
});

test("the manual names every public module", () => {
  const manual = readFileSync(new URL("../../docs/reference/environment.md", import.meta.url), "utf8");
  const names = Object.keys(MODULES).filter((name) => !name.startsWith("_"));
  expect(names.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});
