import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, test } from "vitest";
import { INDEX_FORMAT, listSessions } from "../../agent/sessions/catalog.ts";
import { parseSession } from "../../agent/sessions/format.ts";
import { restore } from "../../agent/sessions/restore.ts";
import { startModel } from "../support/model.ts";
import { BIN, project, start } from "../support/rho.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { call, conversationOf, linesOf, playing, startKept } from "./loop-support.ts";
import { failure } from "./support.ts";

const PI = join(import.meta.dirname, "../../node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");
const timestamp = "2026-01-01T00:00:00.000Z";

const text = (words) => [{ type: "text", text: words }];
const user = (words) => ({ type: "message", message: { role: "user", content: words } });
const reply = (content, more = {}) => ({
  type: "message",
  message: { role: "assistant", content, stopReason: "stop", ...more },
});
const calling = (...ids) => reply(ids.map((id) => ({ type: "toolCall", id, name: "act", arguments: {} })));
const result = (id) => ({
  type: "message",
  message: { role: "toolResult", toolCallId: id, toolName: "act", content: text(id) },
});

/** A session in which entry N has the id `eN`, and follows the one before unless it says otherwise. */
const fileOf = (entries, header = {}) =>
  [
    { type: "session", version: 3, id: "given", timestamp, cwd: "/", ...header },
    ...entries.map((entry, n) => ({ id: `e${n}`, parentId: n ? `e${n - 1}` : null, timestamp, ...entry })),
  ]
    .map((line) => `${JSON.stringify(line)}\n`)
    .join("");

/** Returns what a model is sent on resuming this file. Checks that a second resume gives the same, and only appends. */
async function resumed(content) {
  using place = scratch({ "é 1.jsonl": content });
  await using model = await startModel([{ text: "Done." }, { text: "." }]);
  for (const choice of [{ resume: "é 1.jsonl" }, { continue: true }]) {
    await using agent = await startKept(place, { model: "local", baseUrl: model.baseUrl, ...choice });
    expect(await agent.prompt("Next")).toMatchObject({ ok: true });
    expect(agent.of("agent.session")).toMatchObject([
      { id: "given", resumed: true, file: join(place.root, "é 1.jsonl") },
    ]);
  }
  const [first, second] = model.requests.map(conversationOf);
  expect(second).toEqual([...first, "assistant: Done.", "user: Next"]);
  expect(fs.readFileSync(join(place.root, "é 1.jsonl"), "utf8").slice(0, content.length)).toBe(content);
  return first.slice(0, -1);
}

describe("resuming", () => {
  const three = fileOf([user("One\u2028more"), reply(text("Two")), user("Three")]);
  const all = ["user: One\u2028more", "assistant: Two", "user: Three"];

  test.each([
    ["a torn last line", three.slice(0, -20), all.slice(0, 2)],
    ["no last line feed", three.slice(0, -1), all],
    ["a damaged line in the middle", three.replace('"Two"', '"Tw'), [all[0], all[2]]],
    ["CRLF, a BOM and blank lines", `\uFEFF${three.replaceAll("\n", "\r\n\r\n")}null\n[]\n`, all],
  ])("a file with %s loses nothing else", async (_, content, expected) => {
    expect(await resumed(content)).toEqual(expected);
  });

  test("passes over entries, roles and blocks that it doesn't know, and replies that broke off", async () => {
    const entries = [
      { type: "message", message: { role: "system", content: "You are pi." } },
      user([{ type: "hologram" }, { type: "text" }, ...text("One")]),
      { type: "from_the_future", message: user("No").message },
      { type: "message", message: { role: "oracle", content: "No" } },
      reply(text("Half"), { stopReason: "aborted" }),
      reply(text("Two"), { extra: true }),
      { type: "message", message: { role: "bashExecution", command: "ls", output: "a", exitCode: 0 } },
      { type: "message", message: { role: "bashExecution", command: "private", excludeFromContext: true } },
    ];
    expect(await resumed(fileOf(entries))).toEqual(["user: One", "assistant: Two", "user: Ran `ls`\na"]);
  });

  test("follows the last branch, with its compaction and its edits, and no cycle", async () => {
    const entries = [
      { ...user("Old"), parentId: "e8" },
      user("Kept"),
      { type: "compaction", summary: "Gist", firstKeptEntryId: "e1" },
      reply(text("Left behind")),
      { type: "context_edit", targetId: "e1", replacement: null },
      { type: "branch_summary", parentId: "e2", summary: "Tried" },
      reply(text("Draft")),
      { type: "context_edit", targetId: "e6", replacement: { content: "Final" } },
      { type: "label", targetId: "e6" },
    ];
    const summary = (words) => expect.stringContaining(`<summary>\n${words}\n`);
    expect(await resumed(fileOf(entries))).toEqual([
      summary("Gist"),
      "user: Kept",
      summary("Tried"),
      "assistant: Final",
    ]);
  });

  test("gives each call one result", async () => {
    const lost = expect.stringMatching(/^tool: cancelled: .*may have taken effect/);
    const entries = [user("One"), calling("a", "b"), result("a"), result("stray"), user("Two"), calling("c")];
    expect(await resumed(fileOf(entries))).toEqual([
      "user: One",
      "assistant: ",
      "tool: a",
      lost,
      "user: Two",
      "assistant: ",
      lost,
    ]);
  });

  test.each([
    ["", "invalid_session"],
    ['{"name":"a package"}\n', "invalid_session"],
    [fileOf([], { id: "../up" }), "invalid_session"],
    [fileOf([], { version: 2 }), "invalid_session"],
    [fileOf([], { version: 4 }), "newer_format"],
  ])("refuses %j, and leaves it as it is", async (content, code) => {
    using place = scratch({ file: content });
    await using agent = await startKept(place, { ...playing(), resume: "file" });
    expect(await agent.prompt("Go")).toEqual(failure(code));
    expect(fs.readFileSync(join(place.root, "file"), "utf8")).toBe(content);
  });

  test("takes the start of an id, if only one session has it", async () => {
    using place = scratch();
    await expect(startKept(place, { continue: true })).rejects.toMatchObject({ code: "no_session" });
    writeFiles(
      place.home,
      Object.fromEntries(["ab1", "ab22"].map((id) => [`sessions/t_${id}.jsonl`, fileOf([], { id })])),
    );
    for (const resume of ["ab", "", "zz"])
      await expect(startKept(place, { resume })).rejects.toMatchObject({ code: "no_session" });
    await using agent = await startKept(place, { ...playing(), resume: "ab2" });
    await agent.prompt("Go");
    expect(agent.of("agent.session")).toMatchObject([{ id: "ab22" }]);
  });

  test("ten times the entries take ten times the work", () => {
    function readsFor(count) {
      const turn = (n) => [
        user(`P${n}`),
        calling(`c${n}`),
        result(`c${n}`),
        { type: "context_edit", targetId: "none" },
        reply(text(".")),
      ];
      const { entries } = parseSession(
        Buffer.from(fileOf(Array.from({ length: count / 5 }, (_, n) => turn(n)).flat())),
        "file",
      );
      let reads = 0;
      const counted = (value) => new Proxy(value, { get: (target, key) => ++reads && target[key] });
      expect(restore(counted(entries.map(counted))).items).toHaveLength(count * 0.8);
      return reads;
    }
    expect(readsFor(10_000) / readsFor(1000)).toBeCloseTo(10, 1);
  });
});

test("a session is private, holds no secret, and brings its todo list back", async () => {
  using place = scratch();
  const secret = 'hunter"2';
  const redact = (words) => words.replaceAll(secret, "***");
  const first = playing({ text: secret, calls: [call("todo", { items: [{ text: secret }] }), call("leak")] });
  {
    await using agent = await startKept(place, { ...first, redact, extensions: [{ afterTools: async () => secret }] });
    agent.tool("leak", () => ({ [secret]: secret }));
    await agent.prompt(secret);
    const [{ file }] = agent.of("agent.session");
    expect(fs.statSync(file).mode & 0o777).toBe(0o600);
    expect(fs.readFileSync(file, "utf8")).not.toContain("hunter");
  }
  const second = playing([call("todo")]);
  await using agent = await startKept(place, { ...second, continue: true });
  await agent.prompt("Go");
  expect(second.texts(1)).toEqual(["1 of 1 open\n[ ] ***"]);
});

test.runIf(process.platform === "linux")(
  "a disk that fills up stops the run, and loses nothing once it has room",
  async () => {
    using place = scratch();
    const limitFiles = (bytes) => execFileSync("prlimit", [`--pid=${process.pid}`, `--fsize=${bytes}:`]);
    const { script, seen } = playing([call("act")]);
    await using agent = await startKept(place, { script });
    agent.tool("act", () => "long ".repeat(1000));
    limitFiles(3000);
    expect(await agent.prompt("One").finally(() => limitFiles("unlimited"))).toEqual(failure("state_unwritable"));
    expect(seen).toHaveLength(1);
    expect(await agent.prompt("Two")).toMatchObject({ ok: true });
    const { items } = restore(parseSession(fs.readFileSync(agent.of("agent.session")[0].file), "file").entries);
    expect(items.map(({ message }) => message.role)).toEqual(["user", "assistant", "toolResult", "user", "assistant"]);
  },
);

test("a second process carries on in a copy, and after a kill the session itself is free", async () => {
  using at = project();
  const held = Promise.withResolvers();
  await using model = await startModel([
    { calls: [call("todo"), call("task", { prompt: "Wait" })] },
    () => new Promise(() => held.resolve()),
    { text: "Copy." },
    { text: "Own." },
  ]);
  const args = ["--model", "local", "--base-url", model.baseUrl];
  await using first = start([process.execPath, BIN, ...args, "The first"], { cwd: at.root, env: at.env, input: "" });
  await held.promise;
  const { openApp } = await import("../support/app.ts");
  async function resume(choice) {
    const events = [];
    const onEvent = (event) => event.type === "agent.session" && events.push(event);
    await using app = await openApp({
      cwd: at.root,
      home: at.home,
      model: "local",
      baseUrl: model.baseUrl,
      onEvent,
      ...choice,
    });
    expect(await app.agent.prompt("Go on")).toMatchObject({ ok: true });
    return events[0];
  }
  const copy = await resume({ continue: true });
  first.child.kill("SIGKILL");
  await first.done;
  const own = await resume({ resume: copy.copiedFrom });
  expect(own.id).toBe(copy.copiedFrom);
  expect(linesOf(copy.file)[0].parentSession).toBe(own.file);
  expect(fs.readFileSync(own.file, "utf8")).not.toContain("Copy.");
  expect(model.requests[3].results).toEqual([
    "The list is empty.",
    expect.stringContaining("rho ended before this call did"),
  ]);

  const index = join(at.base, "elsewhere/index.db");
  const env = { ...at.env, RHO_SESSION_DB: index };
  const { stdout } = await start([process.execPath, BIN, "sessions", "copy", "--json"], { cwd: at.root, env }).done;
  expect(JSON.parse(stdout).sessions).toMatchObject([
    { id: copy.id, title: "The first", match: expect.stringContaining("Copy.") },
  ]);
  expect(fs.statSync(index).mode & 0o777).toBe(0o600);
});

test("the built command names the tool that a misspelt --tools meant, and starts no session", async () => {
  using at = project();
  await using model = await startModel([]);
  const args = ["--model", "local", "--base-url", model.baseUrl, "--tools", "tood", "Go on"];
  expect(await at.json(...args)).toEqual(failure("unknown_tool", 'The nearest is "todo"'));
  expect(fs.globSync("**/sessions", { cwd: at.home })).toEqual([]);
});

test("a session goes from the real pi to rho, and one of rho's to pi", async () => {
  using place = scratch({ "a.txt": "apples" });
  await using model = await startModel([
    { calls: [call("read", { path: "a.txt" })] },
    { text: `By pi. ${"lorem ".repeat(100)}` },
    { text: "By rho." },
    { text: `Older. ${"lorem ".repeat(100)}` },
    { error: { status: 400, message: "prompt is too long: 9 tokens > 8 maximum" } },
    { text: "The gist." },
    { calls: [call("todo", { items: [{ text: "Step", status: "done" }] })] },
    { text: "Newer." },
    { text: "By pi." },
  ]);
  const mock = { baseUrl: model.baseUrl, api: "openai-completions", apiKey: "none", models: [{ id: "local" }] };
  writeFiles(place.base, { "pi/models.json": JSON.stringify({ providers: { mock } }) });
  async function pi(file, prompt) {
    const env = { ...place.env, PI_CODING_AGENT_DIR: join(place.base, "pi"), PI_OFFLINE: "1", PI_TELEMETRY: "0" };
    const command = [process.execPath, PI, "--model", "mock/local", "--session", file, "-p", prompt];
    expect(await start(command, { cwd: place.root, env, input: "" }).done).toMatchObject({
      stdout: expect.stringContaining("By pi."),
    });
  }
  const local = { model: "local", baseUrl: model.baseUrl };

  await pi(join(place.root, "pi.jsonl"), "Read it");
  await using guest = await startKept(place, { ...local, resume: "pi.jsonl" });
  await guest.prompt("Go on");
  const byPi = expect.stringContaining("assistant: By pi.");
  expect(conversationOf(model.requests[2])).toEqual([
    "user: Read it",
    "assistant: ",
    "tool: apples",
    byPi,
    "user: Go on",
  ]);

  await using agent = await startKept(place, { ...local, extensions: [{ afterTools: async () => "A hook's words" }] });
  for (const prompt of ["One", "Two"]) await agent.prompt(prompt);
  await pi(agent.of("agent.session")[0].file, "Three");
  const [, ...ours] = conversationOf(model.requests[7]);
  expect(ours).toEqual(["user: Two", "assistant: ", "tool: 0 of 1 open\n[x] Step", "user: A hook's words"]);
  expect(conversationOf(model.requests[8])).toEqual([
    expect.stringContaining("The gist."),
    ...ours,
    "assistant: Newer.",
    "user: Three",
  ]);
});

describe("the index", () => {
  function catalogIn({ home }, isChosen = false) {
    const files = {
      a: [user("Mend parseHeader"), reply(text('Café is "open" AND 解析器很好'), { provider: "p", model: "m" })],
      b: [user("Write it up"), result("parseHeader"), { type: "session_info", name: "Docs" }],
    };
    for (const [id, entries] of Object.entries(files))
      writeFiles(home, { [`sessions/t_${id}.jsonl`]: fileOf(entries, { id }) });
    writeFiles(home, { "sessions/t_junk.jsonl": "junk" });
    const catalog = { folder: join(home, "sessions"), index: join(home, "index.db"), isChosen };
    return { ...catalog, ids: (...words) => listSessions(catalog, { words }).map(({ id }) => id) };
  }

  test("finds any part of a word, takes a query as text, and follows the files", () => {
    using place = scratch();
    const catalog = catalogIn(place);
    expect(listSessions(catalog, {})).toMatchObject([
      { id: "b", title: "Docs", messages: 1, model: null },
      { id: "a", title: "Mend parseHeader", messages: 2, model: "p/m", startedAt: Date.parse(timestamp) },
    ]);
    for (const words of [["header"], ["cafe", "MEND"], ['"open" AND'], ["解析"], ["is", "mend"]])
      expect(catalog.ids(...words)).toEqual(["a"]);
    for (const words of [["mend", "docs"], ["mend OR docs"], ["%"], ["text:*("]])
      expect(catalog.ids(...words)).toEqual([]);
    fs.appendFileSync(join(catalog.folder, "t_b.jsonl"), JSON.stringify({ id: "new", ...user("A header") }));
    fs.rmSync(join(catalog.folder, "t_a.jsonl"));
    expect(catalog.ids("header")).toEqual(["b"]);
  });

  test("is made anew when it is of another format, damaged, or asked to be", () => {
    using place = scratch();
    const catalog = catalogIn(place);
    const change = (sql) => {
      using db = new DatabaseSync(catalog.index);
      db.exec(sql);
    };
    catalog.ids();
    change("UPDATE sessions SET id = 'cached'");
    expect(catalog.ids()).toEqual(["cached", "cached"]);
    expect(listSessions(catalog, { rebuild: true, last: 1 })).toMatchObject([{ id: "b" }]);
    change(`UPDATE sessions SET id = 'cached'; PRAGMA user_version = ${INDEX_FORMAT + 1}`);
    expect(catalog.ids()).toEqual(["b", "a"]);
    fs.writeFileSync(catalog.index, "damaged ".repeat(100));
    expect(catalog.ids()).toEqual(["b", "a"]);
  });

  test("never takes the place of another file that RHO_SESSION_DB names", () => {
    using place = scratch();
    const catalog = catalogIn(place, true);
    using db = new DatabaseSync(catalog.index);
    db.exec("CREATE TABLE sessions (mine)");
    for (const content of [fs.readFileSync(catalog.index), Buffer.from("my notes ".repeat(100))]) {
      fs.writeFileSync(catalog.index, content);
      expect(() => catalog.ids()).toThrow(expect.objectContaining({ code: "index_unusable" }));
      expect(fs.readFileSync(catalog.index)).toEqual(content);
    }
  });
});
