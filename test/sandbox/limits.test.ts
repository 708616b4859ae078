import { mkdirSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { KB, MB } from "../../base/bytes.ts";
import { createStorageView, StorageDraft } from "../../sandbox/effects/storage/draft.ts";
import { DEFAULT_LIMITS, MAX } from "../../sandbox/limits.ts";
import { TEMP_ROOT } from "../../sandbox/protocol.ts";
import { attempts, callWith, ending, FS, serve, sharedSandbox } from "./support.ts";

const box = sharedSandbox();
const limits = { timeoutMs: 55_000 };
const withFiles = { imports: FS, permissions: { read: ["**"], write: ["**"] }, limits };
const refusal = (message, blame = "none") => ({ ok: false, blame, error: { code: "too_large", message } });
const nested = (depth) => JSON.parse("[".repeat(depth) + "]".repeat(depth));

function sparseFile(name, bytes) {
  writeFileSync(join(box.root, name), "");
  truncateSync(join(box.root, name), bytes);
}

test("input, counted in bytes", async () => {
  const build = await box.prepare("return input.length", { limits });
  const input = "é".repeat(MAX.inputBytes / 2 - 1);
  expect(await box.call(build, { input })).toMatchObject({ output: input.length });
  const tooLarge = refusal("The input is over the limit of 8 MB. Pass a file's path instead.");
  expect(await box.call(build, { input: `${input}x` })).toMatchObject(tooLarge);
  expect(await box.sandbox.validate(build, {}, `${input}x`, { approved: true })).toMatchObject(tooLarge);
});

test("output, counted in bytes", async () => {
  const build = await box.prepare("return input.letter.repeat(input.times) + input.more", { limits });
  const tooLarge = refusal("The result is over the limit of 8 MB. Return less, or write it to a file.", "crash");
  for (const letter of ["x", "é"]) {
    const times = (MAX.outputBytes - 2) / Buffer.byteLength(letter);
    expect((await box.call(build, { input: { letter, times, more: "" } })).output.length).toBe(times);
    expect(await box.call(build, { input: { letter, times, more: "x" } })).toMatchObject(tooLarge);
  }
});

test("JSON depth, in input, output and a nested call's input", async () => {
  const message = "The value is nested more than 500 levels deep. Flatten it.";
  const echo = await box.prepare("return input");
  expect(ending(await box.call(echo, { input: nested(MAX.jsonDepth) }))).toBe("ok");
  expect(ending(await box.call(echo, { input: `\\"${"[".repeat(2000)}` }))).toBe("ok");
  for (const depth of [MAX.jsonDepth + 1, 100_000]) {
    expect(await box.call(echo, { input: nested(depth) })).toMatchObject(refusal(message));
    expect(await box.sandbox.validate(echo, {}, nested(depth), { approved: true })).toMatchObject(refusal(message));
  }
  const input = nested(MAX.jsonDepth);
  expect(await box.run("return [input]", { input })).toMatchObject(refusal(message, "crash"));
  const passOn = { input, permissions: { tools: ["other"] } };
  expect(await box.run("await call.tool('other', [input])", passOn)).toMatchObject(refusal(message));
});

test("the parts of one value", async () => {
  const build = await box.prepare("return Array(input).fill([])", { limits });
  expect(ending(await box.call(build, { input: MAX.jsonParts - 1 }))).toBe("ok");
  expect(await box.call(build, { input: MAX.jsonParts })).toMatchObject(
    refusal("The value has more than 1,000,000 objects, arrays and fields. Pass less, or put it in a file.", "crash"),
  );
});

test("reading a file", async () => {
  const build = await box.prepare("return (await fsp.readFile(input)).length", withFiles);
  sparseFile("full", MAX.fileBytes);
  sparseFile("over", MAX.fileBytes + 1);
  expect(await box.call(build, { input: "full" })).toMatchObject({ output: MAX.fileBytes });
  expect(await box.call(build, { input: "over" })).toMatchObject(
    refusal(
      "over is over the limit of 64 MB for reading a file at once. Read it in parts, with createReadStream or a handle's read, or raise limits.memoryMb to three times its size.",
    ),
  );
});

test("what a call writes, in the project and in its temporary folder", async () => {
  const body = `await fsp.writeFile(input.path, "x"); await fsp.truncate(input.path, input.size); await fsp.rm(input.path);`;
  const build = await box.prepare(body, withFiles);
  for (const path of ["written", `${TEMP_ROOT}/written`]) {
    expect(ending(await box.call(build, { input: { path, size: MAX.writtenBytes } }))).toBe("ok");
    expect(await box.call(build, { input: { path, size: MAX.writtenBytes + 1 } })).toMatchObject(
      refusal("A call may write 8 GB in all. Write less in one call."),
    );
  }
});

test("moving a folder", async () => {
  mkdirSync(join(box.root, "many"));
  for (let i = 0; i < MAX.movedEntries; i++) writeFileSync(join(box.root, `many/${i}`), "");
  const move = await box.prepare("await fsp.rename(...input)", withFiles);
  expect(ending(await box.call(move, { input: ["many", "moved"] }))).toBe("ok");
  writeFileSync(join(box.root, "moved/one-more"), "");
  expect(await box.call(move, { input: ["moved", "many"] })).toMatchObject(
    refusal("moved holds more than 5,000 entries, too many to move at once. Move what is in it in parts."),
  );
});

test("a 20 MB file is read and parsed in the default memory", async () => {
  const row = (id) => ({ id, name: `Zoë № ${id}`, tags: ["a", "b"], score: id / 7, note: "lorem ipsum dolor sit" });
  const rows = Array.from({ length: 190_000 }, (_, id) => row(id));
  writeFileSync(join(box.root, "rows.json"), JSON.stringify(rows));
  expect(statSync(join(box.root, "rows.json")).size).toBeGreaterThan(20_000_000);
  const body = `const text = input.sync ? fs.readFileSync("rows.json", "utf8") : await fsp.readFile("rows.json", "utf8");
    return JSON.parse(text).at(-1);`;
  const build = await box.prepare(body, withFiles);
  expect(build.declaration.limits.memoryMb).toBe(DEFAULT_LIMITS.memoryMb);
  for (const sync of [false, true])
    expect(await box.call(build, { input: { sync } })).toMatchObject({ output: rows.at(-1) });
});

test("a response, whether its length is announced or not", async () => {
  const server = await serve(({ url }, response) => {
    const [, how, bytes] = url.split("/");
    if (how === "streamed") response.flushHeaders();
    response.end(Buffer.alloc(Number(bytes)));
  });
  const body =
    "let bytes = 0; for await (const chunk of (await fetch(input)).body) bytes += chunk.length; return bytes;";
  const build = await box.prepare(body, { permissions: { net: [server.host] }, limits });
  const get = (how, bytes) => box.call(build, { input: `${server.url}/${how}/${bytes}` });
  const tooLarge = refusal("The response is over the limit of 64 MB. Ask the server for less at a time.");
  expect(await get("announced", MAX.responseBytes)).toMatchObject({ output: MAX.responseBytes });
  expect(await get("announced", MAX.responseBytes + 1)).toMatchObject(tooLarge);
  expect(await get("streamed", MAX.responseBytes + 1)).toMatchObject(tooLarge);
});

test("logs are cut, and the call goes on", async () => {
  const build = await box.prepare("for (let i = 0; i < input.lines; i++) console.log('é'.repeat(input.chars));");
  const log = async (lines, chars) => {
    const outcome = await box.call(build, { input: { lines, chars } });
    expect(ending(outcome)).toBe("ok");
    return outcome.notes.map(({ text }) => text);
  };
  expect(await log(1, MAX.logLineChars + 1)).toEqual(["é".repeat(MAX.logLineChars)]);
  expect(await log(31, 4 * KB)).toEqual(Array(31).fill("é".repeat(4 * KB)));
  expect((await log(500, 4 * KB)).slice(31)).toEqual([
    "This call has logged 256 KB, which is the limit. The rest is dropped.",
  ]);
});

test("an error's message is cut", async () => {
  const { error } = await box.run("throw new Error('x'.repeat(1e6))");
  expect(error.message).toHaveLength(MAX.errorChars);
});

test("a storage key and a stored value", async () => {
  const build = await box.prepare("await call.storage.set('k'.repeat(input.key), 'v'.repeat(input.value - 2))");
  const set = (key, value) => box.call(build, { input: { key, value } });
  expect(ending(await set(MAX.storageKeyBytes, MAX.storageValueBytes))).toBe("ok");
  expect(await set(MAX.storageKeyBytes + 1, 2)).toMatchObject(
    refusal("A storage key may be 1 KB at most. Use a hash of it."),
  );
  expect(await set(1, MAX.storageValueBytes + 1)).toMatchObject(
    refusal("A stored value may be 4 MB at most. Spread it over several keys."),
  );
});

test("all of a plugin's storage", async () => {
  const draft = new StorageDraft(createStorageView(new Map([["a", "0".repeat(MAX.storageBytes - 3)]])));
  const storage = async (effect) => draft.perform(effect);
  const fill = await box.prepare("await call.storage.set(input, 1)");
  expect(ending(await callWith(box, fill, { storage }, {}, "b"))).toBe("ok");
  expect(await callWith(box, fill, { storage }, {}, "c")).toMatchObject(
    refusal("This would take the plugin's storage over its limit of 64 MB. Delete keys that are no longer needed."),
  );
  const makeRoom = await box.prepare(attempts({ a: "call.storage.delete('a')", c: "call.storage.set('c', 1)" }));
  expect((await callWith(box, makeRoom, { storage })).output).toEqual({ a: "done", c: "done" });
});

test("host calls", async () => {
  const body = `Error.stackTraceLimit = 0;
    for (let left = input; left > 0; left -= 500) {
      await Promise.all(Array.from({ length: Math.min(left, 500) }, () => call.storage.get("k")));
    }`;
  const build = await box.prepare(body, { limits });
  const outcomes = await Promise.all([0, 1].map((more) => box.call(build, { input: MAX.hostCalls + more })));
  expect(outcomes).toMatchObject([
    { ok: true },
    refusal("The call asked the host for more than 100,000 effects. Do less in one call.", "crash"),
  ]);
});

test("bytes handed to the host", async () => {
  const body = `const part = "x".repeat(${4 * MB - KB}); for (let i = 0; i < input; i++) await call.storage.set("k", part);`;
  const build = await box.prepare(body, { limits });
  const send = (parts) => callWith(box, build, { storage: async () => ({}) }, {}, parts);
  expect(ending(await send(MAX.sentBytes / (4 * MB)))).toBe("ok");
  expect(await send(MAX.sentBytes / (4 * MB) + 1)).toMatchObject(
    refusal("The call handed the host more than 256 MB. Do less in one call.", "crash"),
  );
});
