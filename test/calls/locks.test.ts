import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { overStdio } from "../mcp/support.ts";
import { eventually } from "../support/rho.ts";
import { errorsOf, startWorld } from "./support.ts";

const events = [];
const world = await startWorld({
  capabilities: [{ name: "listener", setup: (ctx) => void ctx.on("*", (event) => events.push(event)) }],
});
afterAll(() => world[Symbol.asyncDispose]());
const { run, read, reset, server } = world;
server.open("now");

const bump = (path) => [
  ["load", path],
  ["save", path],
];

describe("files", () => {
  test("20 calls of two plugins that read and write one file all land", async () => {
    reset({ n: "0" });
    expect(await errorsOf(20, (i) => run(i % 2 ? "work" : "peer", ...bump("data/n")))).toEqual([]);
    expect(read("data/n")).toBe("20");
  });

  test("so do calls through the library, an MCP server and the command, together", async () => {
    reset({ n: "0" });
    await using client = await overStdio(world);
    const input = {
      steps: [
        ["load", "data/n"],
        ["POST", "mixed"],
        ["save", "data/n"],
      ],
    };
    const viaMcp = async () => ({ error: (await client.call("peer", input)).isError || undefined });
    const ways = [
      () => world.call("work", input),
      viaMcp,
      viaMcp,
      () => world.json("call", "work", JSON.stringify(input)),
    ];
    const errors = errorsOf(8, (i) => ways[i % 4]());
    await server.reached("mixed");
    server.open("mixed");
    expect(await errors).toEqual([]);
    expect([read("data/n"), server.count("POST mixed")]).toEqual(["8", 8]);
  });

  test("calls that use two files in opposite orders all land, and each makes its request once", async () => {
    reset({ a: "0", b: "0" });
    server.open("opposite");
    const errors = await errorsOf(8, (i) => {
      const [first, second] = i % 2 ? ["data/a", "data/b"] : ["data/b", "data/a"];
      return run("work", ...bump(first), ["GET", "now"], ...bump(second), ["POST", "opposite"]);
    });
    expect(errors).toEqual([]);
    expect([read("data/a"), read("data/b"), server.count("POST opposite")]).toEqual(["8", "8", 8]);
  });

  test("calls that have posted replace two files in opposite orders, and the files match", async () => {
    reset();
    const calls = ["ab", "ba"].map((order) =>
      run(
        "work",
        ["POST", "now"],
        ["write", `data/${order[0]}`, order],
        ["GET", order],
        ["write", `data/${order[1]}`, order],
      ),
    );
    await Promise.all([server.reached("ab"), server.reached("ba")]);
    for (const name of ["ab", "ba"]) server.open(name);
    expect(await errorsOf(2, (i) => calls[i])).toEqual([]);
    expect(read("data/a")).toBe(read("data/b"));
  });

  test("of two that have posted and each hold what the other needs, one starts again with the reply that it got", async () => {
    reset({ a: "0", b: "0" });
    const calls = ["yab", "yba"].map((name) =>
      run("work", ...bump(`data/${name[1]}`), ["each", [["order", name], ...bump(`data/${name[2]}`)]]),
    );
    await Promise.all([server.reached("yab"), server.reached("yba")]);
    for (const name of ["yab", "yba"]) server.open(name);
    const [first, second] = (await Promise.all(calls)).map(({ output }) => output?.[0]);
    expect(Math.abs(first - second)).toBe(1);
    expect([read("data/a"), read("data/b")]).toEqual(["2", "2"]);
    expect([server.count("POST yab"), server.count("POST yba")]).toEqual([1, 1]);
  });

  test("it fails instead, and sends nothing, if its request would now be another", async () => {
    reset({ a: "0", b: "0" });
    const calls = ["xab", "xba"].map((name) =>
      run("work", ...bump(`data/${name[1]}`), ["report", name, `data/${name[1]}`], ...bump(`data/${name[2]}`)),
    );
    await Promise.all([server.reached("xab"), server.reached("xba")]);
    for (const name of ["xab", "xba"]) server.open(name);
    expect(await errorsOf(2, (i) => calls[i])).toEqual([
      { code: "busy", message: expect.stringContaining("None of its writes were kept, and it was not run again") },
    ]);
    expect([read("data/a"), read("data/b")]).toEqual(["1", "1"]);
    expect([server.count("POST xab"), server.count("POST xba")]).toEqual([1, 1]);
  });

  test("a call and the call nested in it share a lock", async () => {
    reset({ n: "0" });
    const nested = () => run("work", ...bump("data/n"), ["tool", "peer", { steps: bump("data/n") }], ...bump("data/n"));
    expect(await errorsOf(8, (i) => (i % 2 ? nested() : run("peer", ...bump("data/n"))))).toEqual([]);
    expect(read("data/n")).toBe("16");
  });

  test.each([
    ["peer", { steps: [["read", "data/n"]] }],
    ["viewer", { path: "data/n" }],
    ["read", { path: "data/n" }],
  ])("what a call reads through %s counts as its own reading, before a POST and after one", async (tool, input) => {
    reset({ n: "0" });
    const call = (i) =>
      run("work", ...(i % 2 ? [["POST", "now"]] : []), ["via", "data/n", tool, input], ["save", "data/n"]);
    expect(await errorsOf(8, call)).toEqual([]);
    expect(read("data/n")).toBe("8");
  });

  test("appends all land, whole, and so do files that are named by counting a folder", async () => {
    reset({ log: "start\n", "items/0": "" });
    const call = (i) =>
      run("work", ["append", "data/log", `${i}`], ["addFile", "data/items"], ["append", "data/log", "\n"]);
    expect(await errorsOf(8, call)).toEqual([]);
    expect(read("data/log").split("\n").sort()).toEqual(["", ..."01234567", "start"]);
    expect(readdirSync(join(world.root, "data/items")).sort()).toEqual([..."012345678"]);
  });

  test("programs wait for each other and for other calls, and each runs once", async () => {
    reset({ n: "0" });
    const sh = ["sh", "n=$(cat data/n); echo ran >> data/runs; printf $((n + 1)) > data/n"];
    const ways = [
      (i) => run("runner", ["write", `data/in-${i}`, ""], sh),
      (i) => run("runner", ["POST", "now"], ["load", "data/n"], ["write", `data/in-${i}`, ""], sh),
      () => run("peer", ...bump("data/n")),
    ];
    expect(await errorsOf(6, (i) => ways[i % 3](i))).toEqual([]);
    expect([read("data/n"), read("data/runs")]).toEqual(["6", "ran\n".repeat(4)]);
  });

  test("a call on another file doesn't wait, and `write` on the same one does", async () => {
    reset({ a: "0", b: "0" });
    const slow = run("work", ["load", "data/a"], ["POST", "files"], ["save", "data/a"]);
    await server.reached("files");
    const written = world.call("write", { path: "data/a", content: "written" });
    expect(await run("work", ...bump("data/b"), ["POST", "now"])).toMatchObject({ ok: true });
    expect(read("data/a")).toBe("0");
    server.open("files");
    expect(await errorsOf(2, (i) => [slow, written][i])).toEqual([]);
    expect(read("data/a")).toBe("written");
  });

  test("a person's save is never lost: the call starts again, or is stale if it has posted", async () => {
    const saveDuring = async (method) => {
      reset({ n: "0" });
      const call = run("work", ["load", "data/n"], [method, `save-${method}`], ["save", "data/n"]);
      await server.reached(`save-${method}`);
      writeFileSync(join(world.root, "data/n"), "7");
      server.open(`save-${method}`);
      return [(await call).error?.code, read("data/n")];
    };
    expect(await saveDuring("GET")).toEqual([undefined, "8"]);
    expect(await saveDuring("POST")).toEqual(["stale", "7"]);
    expect(server.count("POST save-POST")).toBe(1);
  });

  test("nor is a save of a file that a call has replaced unread, after a POST", async () => {
    reset({ n: "0" });
    const call = run("work", ["POST", "now"], ["write", "data/n", "call"], ["GET", "unread"]);
    await server.reached("unread");
    writeFileSync(join(world.root, "data/n"), "saved");
    server.open("unread");
    expect([(await call).error?.code, read("data/n")]).toEqual(["stale", "saved"]);
  });

  test("a call may read and change a file that its POST had a server make", async () => {
    reset();
    const call = run("work", ["exists", "data/n"], ["POST", "make"], ...bump("data/n"));
    await server.reached("make");
    writeFileSync(join(world.root, "data/n"), "7");
    server.open("make");
    expect([(await call).ok, read("data/n")]).toEqual([true, "8"]);
  });

  test("a call that waits for a lock can be cancelled, and its time limit doesn't run meanwhile", async () => {
    reset({ n: "0" });
    const slow = run("work", ["load", "data/n"], ["POST", "clock"], ["save", "data/n"]);
    await server.reached("clock");
    const brief = run("brief", ["write", "data/n", "brief"]);
    const signal = AbortSignal.timeout(1500); // Well past the other waiter's limit.
    const cancelled = await world.call("peer", { steps: [["write", "data/n", "cancelled"]] }, { signal });
    expect(cancelled.error.code).toBe("cancelled");
    server.open("clock");
    expect(await errorsOf(2, (i) => [slow, brief][i])).toEqual([]);
    expect(read("data/n")).toBe("brief");
  });
});

test("a call that starts again logs only the run that counted, and reports its progress once", async () => {
  reset({ n: "0" });
  const steps = [
    ["progress", "Counting"],
    ["load", "data/n"],
    ["log", "It is", "data/n"],
    ["GET", "said"],
    ["save", "data/n"],
  ];
  const earlier = events.length;
  const call = run("peer", ...steps);
  await server.reached("said");
  writeFileSync(join(world.root, "data/n"), "7");
  server.open("said");
  await call;
  expect(events.slice(earlier).filter(({ type }) => type === "tool.progress")).toMatchObject([{ text: "Counting" }]);
  await eventually(async () =>
    expect((await world.cli("logs", "peer")).stdout.match(/It is \d/g)).toEqual(["It is 7"]),
  );
});

describe("storage", () => {
  test("while a call waits on a server, others read, list and write, also in another process", async () => {
    await run("work", ["set", "cache/hit", 5]);
    const slow = run("work", ["keys", "cache/"], ["get", "cache/miss"], ["POST", "miss"], ["set", "cache/miss"]);
    await server.reached("miss");
    expect(await run("work", ["get", "cache/hit"])).toEqual({ ok: true, output: 5 });
    expect(await run("work", ["get", "cache/miss"])).toEqual({ ok: true, output: 0 });
    expect(await run("work", ["keys", "cache/"])).toEqual({ ok: true, output: ["cache/hit"] });
    const other = {
      steps: [
        ["get", "cache/other"],
        ["POST", "now"],
        ["set", "cache/other"],
      ],
    };
    expect(await world.json("call", "work", JSON.stringify(other))).toMatchObject({ ok: true });
    server.open("miss");
    expect(await slow).toMatchObject({ ok: true });
    expect((await run("work", ["keys", "cache/"])).output).toEqual(["cache/hit", "cache/miss", "cache/other"]);
  });

  test("a count of hits goes on while a miss waits on a server", async () => {
    const count = [
      ["get", "uses"],
      ["set", "uses"],
    ];
    const slow = run("peer", ["get", "slow"], ["GET", "count"], ["set", "slow"], ...count);
    await server.reached("count");
    expect(await errorsOf(8, () => run("peer", ...count))).toEqual([]);
    server.open("count");
    expect(await slow).toMatchObject({ ok: true });
    expect([(await run("peer", ["get", "uses"])).output, server.count("GET count")]).toEqual([9, 1]);
  });

  test.each(["GET", "POST"])("no update is lost around a %s, which is made once for each call", async (method) => {
    server.open(`key-${method}`);
    expect(await errorsOf(8, () => run("work", ["get", method], [method, `key-${method}`], ["set", method]))).toEqual(
      [],
    );
    expect([(await run("work", ["get", method])).output, server.count(`${method} key-${method}`)]).toEqual([8, 8]);
  });

  test("no update is lost between one nested call that gets a key and another that sets it", async () => {
    const steps = [
      ["via", "nested", "peer", { steps: [["get", "nested"]] }],
      ["setVia", "peer", "nested"],
    ];
    const earlier = events.length;
    expect(await errorsOf(8, (i) => run("work", ...(i % 2 ? [["POST", "now"]] : []), ...steps))).toEqual([]);
    // None of them had to start again, which would repeat its nested calls.
    expect(events.slice(earlier).filter(({ type, tool }) => type === "tool.end" && tool === "peer")).toHaveLength(16);
    expect((await run("peer", ["get", "nested"])).output).toBe(8);
  });

  test("calls that post, and then change two keys in opposite orders, all land", async () => {
    server.open("keys");
    const change = (keys) =>
      [...keys].flatMap((key) => [
        ["get", key],
        ["GET", "now"],
        ["set", key],
      ]);
    expect(await errorsOf(6, (i) => run("work", ["POST", "keys"], ...change(i % 2 ? "AB" : "BA")))).toEqual([]);
    const { output } = await run("work", ["together", ["get", "A"], ["get", "B"]]);
    expect([output, server.count("POST keys")]).toEqual([[6, 6], 6]);
  });

  test("keys that are named by counting a list all land", async () => {
    expect(await errorsOf(8, (i) => run("work", ...(i % 2 ? [["POST", "now"]] : []), ["addKey", "id/"]))).toEqual([]);
    expect((await run("work", ["keys", "id/"])).output).toHaveLength(8);
  });
});
